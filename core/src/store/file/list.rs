//! Finding every job in a directory.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::bytes::Head;
use super::look::{self, Sighting};
use super::place::Place;
use super::{logs, notes};
use crate::model::content::Content;
use crate::model::look::Look;
use crate::model::notes::NoteKind;
use crate::model::{json, name};
use crate::store::Visitor;
use crate::sys::Dir;
use crate::{Error, Result};

const LISTED_FOR: [NoteKind; 3] = [NoteKind::Pause, NoteKind::Tally, NoteKind::Declaration];

/// Every record and stamp, and every job with a mark or a note; but not other programs' `.lock`
/// files.
pub fn all(directory: &Path, each: Visitor) -> Result<()> {
    let Some(dir) = look::open(directory)? else { return Ok(()) };
    // A run creates its file before its mark, so these have theirs in the listing that follows.
    let marks = dir.wide_marks();
    let (lock_files, others) = read_names(directory)?;

    let mut sighted = Vec::new();
    for file_name in &lock_files {
        let place = Place::new(directory, file_name.clone());
        let has_note = |kind| others.contains(&notes::file(&dir, &place, kind).name);
        let has_history = || others.contains(&logs::files(&dir, &place)[0].name);
        match Sighting::take(&dir, &place) {
            // It was a job's, and none of that job's runs can be recorded now.
            Ok(Sighting { content: Content::Foreign, .. }) if has_history() => {
                let cause = "it holds data that is not a record: empty it, or move it away";
                each(Err(Error::store("read", place.path.display(), cause)));
            }
            Ok(Sighting {
                content: content @ (Content::Blank | Content::Foreign), probe, ..
            }) if !probe.is_mark() && !LISTED_FOR.into_iter().any(has_note) => {
                if content == Content::Foreign && is_meant_as_a_stamp(&dir, &place) {
                    let cause = "it has a \"status\", but is not a record or a known stamp";
                    each(Err(Error::store("read", place.path.display(), cause)));
                }
            }
            Ok(sighting) => sighted.push((place, sighting)),
            // No name maps to a dot file, so one that cannot be read is another program's.
            Err(_) if file_name.as_encoded_bytes().starts_with(b".") => {}
            Err(cause) => each(Err(place.open_error(cause))),
        }
    }
    let mut table = None;
    for (place, sighting) in sighted {
        let look = sighting.settle(&place.job_name(), &place, &dir, &mut table);
        let notes = notes::load_all(&dir, &place, |note| others.contains(&note.name));
        each(look.map(|look| Look { notes, ..look }));
    }
    if marks.has_any_but(lock_files.iter().map(OsString::as_os_str), dir.handle()) {
        let trouble = "a job is running whose lock file was deleted, so nothing is known of it";
        each(Err(Error::store("see every job in", directory.display(), trouble)));
    }
    Ok(())
}

/// Whether a file that cannot be understood is a script's word on its run, and not another program's
/// data. To leave it out could hide a failure.
fn is_meant_as_a_stamp(dir: &Dir, place: &Place) -> bool {
    let opened = dir.open_to_read(&place.file_name, place.target);
    opened.and_then(|(file, _)| Head::read(&file)).is_ok_and(|head| {
        let text = String::from_utf8_lossy(json::trim(&head.bytes));
        head.whole && text.starts_with('{') && text.contains("\"status\"")
    })
}

/// The lock files that are there or that a side file belongs to, and the names of all other files.
fn read_names(directory: &Path) -> Result<(BTreeSet<OsString>, HashSet<OsString>)> {
    let unlistable = |cause| Error::io("list", directory.display(), &cause);
    let (mut lock_files, mut others) = (BTreeSet::new(), HashSet::new());
    for entry in directory.read_dir().map_err(unlistable)? {
        let entry = entry.map_err(unlistable)?;
        let name = entry.file_name();
        if !name.as_encoded_bytes().ends_with(name::SUFFIX.as_bytes()) {
            lock_files.extend(lock_file_of(&name).map(OsString::from));
            others.insert(name);
        } else if entry.file_type().is_ok_and(|kind| kind.is_file()) {
            lock_files.insert(name);
        }
    }
    Ok((lock_files, others))
}

fn lock_file_of(side_file: &OsStr) -> Option<&str> {
    let (lock_file, part) = side_file.to_str()?.rsplit_once('.')?;
    let is_a_part =
        logs::PARTS.contains(&part) || NoteKind::ALL.iter().any(|kind| kind.as_str() == part);
    (is_a_part && lock_file.ends_with(name::SUFFIX)).then_some(lock_file)
}

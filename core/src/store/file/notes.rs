//! Notes, a side file each. A note's own lock keeps its writers apart. Readers take none, and read
//! until two reads agree.

use std::fs::File;
use std::io;

use jiff::Timestamp;

use super::bytes::Head;
use super::place::{Place, Places};
use super::side::{self, SideFile};
use crate::model::notes::{NoteKind, Notes};
use crate::model::{format1, json, name};
use crate::store::Rewrite;
use crate::sys::{Dir, Presence};
use crate::{Error, Record, Result};

const MOST_READS: u32 = 50;

pub fn file<'a>(dir: &'a Dir, lock: &'a Place, kind: NoteKind) -> SideFile<'a> {
    match kind {
        NoteKind::PauseOfAll => SideFile::called("joblock.pause".into(), dir, lock),
        _ => SideFile::new(dir, lock, kind.as_str()),
    }
}

/// Adds the note in this file to `notes`.
pub fn load(notes: &mut Notes, kind: NoteKind, file: &SideFile) {
    match file.presence() {
        Presence::Absent => {}
        // Where anyone can create a file, anyone could keep every job from starting.
        Presence::Untrusted(why) if NoteKind::PAUSES.contains(&kind) => {
            notes.ignored.push(file.error("read", why));
        }
        _ => match file.read(read) {
            Ok(bytes) => notes.add(kind, &bytes, file.place().path.display()),
            Err(error) => notes.unreadable.push((kind, error)),
        },
    }
}

pub fn load_all(dir: &Dir, lock: &Place, is_listed: impl Fn(&SideFile) -> bool) -> Notes {
    let mut notes = Notes::default();
    for kind in NoteKind::ALL.into_iter().filter(|_| lock.is_lock_file()) {
        let file = file(dir, lock, kind);
        if is_listed(&file) {
            load(&mut notes, kind, &file);
        }
    }
    notes
}

/// In a sticky directory it counts if the job's own pause would, with the same owner.
pub fn load_pause_of_bare_name(notes: &mut Notes, dir: &Dir, lock: &Place, job: &str) {
    notes.add_pause_of_bare_name(job, |notes, bare_name| {
        let bare = Place::new(lock.directory(), name::file_name(bare_name).into());
        let pause = SideFile::called(file(dir, &bare, NoteKind::Pause).name, dir, lock);
        load(notes, NoteKind::Pause, &pause);
    });
}

/// Completes a record of format 1.
pub fn add_details(dir: &Dir, lock: &Place, record: &mut Record) {
    if format1::is_format_of(record) {
        let details = SideFile::new(dir, lock, format1::DETAILS).read(read);
        format1::add_details(record, &details.unwrap_or_default());
    }
}

/// Like [`rewrite`], in a directory that need not exist. It creates nothing for nothing.
pub fn rewrite_anywhere(
    places: &Places,
    name: &str,
    kind: NoteKind,
    change: Rewrite,
) -> Result<()> {
    let lock = &places.of(name);
    if !lock.is_lock_file() {
        return Err(Error::invalid(format_args!(
            "{} is only locked, so nothing can be kept about its job: \
             use a path that ends in .lock",
            lock.path.display()
        )));
    }
    if lock.directory().try_exists().is_ok_and(|exists| !exists) {
        // A pause in a mistyped store would promise that no job is running.
        if NoteKind::PAUSES.contains(&kind) && places.default.is_none() {
            return Err(Error::store(
                "use the store",
                lock.directory().display(),
                "it does not exist",
            ));
        }
        if change(&[], Timestamp::now()).is_none() {
            return Ok(());
        }
    }
    rewrite(&places.open_or_create()?, lock, kind, change)
}

/// After an error, the note is as it was.
pub fn rewrite(dir: &Dir, lock: &Place, kind: NoteKind, change: Rewrite) -> Result<()> {
    let side = file(dir, lock, kind);
    if matches!(side.presence(), Presence::Absent) && change(&[], Timestamp::now()).is_none() {
        return Ok(());
    }
    // A period or a pause that a power cut undid would let a run start.
    let must_last = kind == NoteKind::Period || NoteKind::PAUSES.contains(&kind);
    side.write_locked(|file| rewrite_locked(file, must_last.then_some(dir), change))
}

fn rewrite_locked(file: &File, dir_to_sync: Option<&Dir>, change: Rewrite) -> io::Result<()> {
    let old = own_head(file)?;
    let Some(note) = change(&old.bytes, Timestamp::now()) else { return Ok(()) };
    let written = old.overwrite(file, note).and_then(|()| match dir_to_sync {
        Some(dir) if json::trim(&old.bytes).is_empty() => {
            file.sync_data().and_then(|()| dir.sync())
        }
        Some(_) => file.sync_data(),
        None => Ok(()),
    });
    if written.is_err() {
        let _ = old.restore(file);
    }
    written
}

fn own_head(file: &File) -> io::Result<Head> {
    let head = Head::read(file)?;
    if head.whole {
        side::check_is_ours(&head.bytes)?;
    } else {
        side::read_whole(file)?;
    }
    Ok(head)
}

fn read(file: &File) -> io::Result<Vec<u8>> {
    let mut before = own_head(file)?;
    for _ in 0..MOST_READS {
        let after = own_head(file)?;
        if after == before {
            break;
        }
        before = after;
    }
    Ok(before.bytes)
}

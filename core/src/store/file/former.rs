//! Finding the jobs that a default store has not taken in yet, and looking at them where they are.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::{self, ErrorKind};

use jiff::Timestamp;

use super::look::Sighting;
use super::place::{Former, Place, Places};
use super::{notes, side};
use crate::model::content::Content;
use crate::model::look::Look;
use crate::model::name;
use crate::model::notes::NoteKind;
use crate::sys::{self, Dir, Presence, Target};
use crate::{Error, Result};

/// The notes that make a job of a name that has never run.
const BEFORE_A_RUN: [NoteKind; 2] = [NoteKind::Pause, NoteKind::Declaration];

/// A job's place in a former store. Its files need not be there.
pub struct OldJob<'a> {
    former: &'a Former,
    pub dir: Dir,
    pub lock: Place,
}

impl<'a> OldJob<'a> {
    pub fn at(former: &'a Former, file_name: &OsStr) -> Option<Self> {
        let lock = Place::new(&former.directory, file_name.into());
        Some(Self { former, dir: Dir::open(&former.directory).ok()?, lock })
    }

    pub fn trusts(&self, file: io::Result<Metadata>) -> bool {
        file.ok().and_then(|file| sys::owner_of(&file)).is_some_and(&self.former.trusts)
    }

    pub fn has(&self, file_name: &OsStr) -> bool {
        has(self.former, file_name)
    }

    /// What a side file holds, and its owner. One that is not joblock's is not there.
    pub fn read(&self, file_name: &OsStr) -> Result<Option<(Vec<u8>, Option<u32>)>> {
        let place = Place::new(&self.former.directory, file_name.into());
        let read = || {
            let (file, _) = self.dir.open_to_read(file_name, Target::OtherFile)?;
            let owner = sys::owner_of(&file.metadata()?);
            io::Result::Ok((side::read_whole(&file)?, owner))
        };
        let excuses = [ErrorKind::NotFound, ErrorKind::PermissionDenied, ErrorKind::Other];
        match read() {
            Ok(found) => Ok(Some(found)),
            Err(cause) if excuses.contains(&cause.kind()) => Ok(None),
            Err(cause) => Err(place.error("read", cause)),
        }
    }

    /// The content of a side file that counts.
    pub fn read_own(&self, file_name: &OsStr) -> Result<Option<Vec<u8>>> {
        if !self.has(file_name) {
            return Ok(None);
        }
        let found = self.read(file_name)?;
        Ok(found
            .filter(|(_, owner)| owner.is_some_and(&self.former.trusts))
            .map(|(bytes, _)| bytes))
    }

    fn has_note(&self, kind: NoteKind) -> bool {
        self.has(&notes::file(&self.dir, &self.lock, kind).name)
    }

    /// A look at it, if it is a job: it has a record, a pause or a declaration, or joblock holds
    /// its lock.
    fn look(&self, name: &str) -> Option<Result<Look>> {
        let is_callers = match self.lock.path.symlink_metadata() {
            Err(_) => BEFORE_A_RUN.into_iter().any(|kind| self.has_note(kind)),
            lock_file => self.trusts(lock_file),
        };
        if !is_callers {
            return None;
        }
        let sighting = Sighting::take(&self.dir, &self.lock).ok()?;
        let notes = notes::load_all(&self.dir, &self.lock, |file| self.has(&file.name));
        let is_paused = notes.pause.as_ref().is_some_and(|it| it.is_on(Timestamp::now()));
        let is_expected = is_paused || notes.declaration.is_some();
        if !is_joblocks(&sighting.content) && !sighting.probe.is_mark() && !is_expected {
            return None;
        }
        let look = sighting.settle(name, &self.lock, &self.dir, &mut None);
        Some(look.map(|look| Look { notes, ..look }))
    }
}

pub fn has(former: &Former, file_name: &OsStr) -> bool {
    let found = former.directory.join(file_name).symlink_metadata();
    found.ok().and_then(|file| sys::owner_of(&file)).is_some_and(&former.trusts)
}

pub fn is_joblocks(content: &Content) -> bool {
    matches!(content, Content::Record(_) | Content::Damaged(_))
}

/// Whether no run has ever been recorded here. Even `forget` leaves a blank line.
pub fn is_unused(lock: &Place) -> bool {
    match lock.path.symlink_metadata() {
        Ok(file) => file.len() == 0,
        Err(cause) => cause.kind() == ErrorKind::NotFound,
    }
}

/// Where the job is, if that is still a former store.
pub fn find<'a>(places: &'a Places, name: &str) -> Option<OldJob<'a>> {
    let (formers, new) = (&places.default.as_ref()?.formers, places.of(name));
    Some(find_among(formers, &new, name)?.0)
}

/// A look at the job, if it is still in a former store.
pub fn look(places: &Places, name: &str) -> Option<Result<Look>> {
    let (formers, new) = (&places.default.as_ref()?.formers, places.of(name));
    let (_, look) = find_among(formers, &new, name)?;
    Some(look.map(|look| with_notes_of(&new, look)))
}

/// What to show of a job, given what the store itself shows.
pub fn complete(places: &Places, own: Look) -> Result<Look> {
    if places.default.is_none() || own.holder.exists() {
        return Ok(own);
    }
    match look(places, &own.name) {
        Some(look) => look,
        None => check_sudo(places, &places.of(&own.name)).map(|()| own),
    }
}

/// A look at each job that is still in a former store.
pub fn all(places: &Places) -> Vec<Result<Look>> {
    let formers = places.default.iter().flat_map(|store| &store.formers);
    let mut seen = HashSet::new();
    let jobs = formers.flat_map(|former| jobs_in(former, places));
    let jobs = jobs.filter(|(new, _)| seen.insert(new.file_name.clone()));
    jobs.map(|(new, look)| Ok(with_notes_of(&new, look?))).collect()
}

/// A sentence for each other directory that has jobs of the caller's.
pub fn notices(places: &Places) -> Vec<String> {
    let Some(store) = &places.default else { return Vec::new() };
    let has_jobs = |former: &&Former| !jobs_in(former, places).is_empty();
    let mut notices = Vec::new();
    for former in store.formers.iter().filter(has_jobs) {
        notices.push(format!(
            "some of your jobs' records are still in {old}, and each moves to {new} at its next \
             run. One that is given {old} as its store or in its path stays, and heeds no pause \
             of all in {new}",
            old = former.directory.display(),
            new = places.directory.display()
        ));
    }
    for former in store.without_sudo.iter().filter(has_jobs) {
        let directory = former.directory.display();
        notices
            .push(format!("this leaves out the jobs that you have without sudo, in {directory}"));
    }
    notices
}

/// What to say of a job that has moved, if its latest run was in a former store all the same.
pub fn split(places: &Places, new: &Place) -> Option<String> {
    let has_it = |former: &&Former| has(former, &new.file_name);
    let mut formers = places.default.as_ref()?.formers.iter().filter(has_it);
    let former = formers.find(|former| {
        let old = Place::new(&former.directory, new.file_name.clone());
        latest_start(new).is_some_and(|here| latest_start(&old) > Some(here))
    })?;
    Some(format!(
        "\"{}\" has moved to {}, but has since run in {}, which does not exclude that: upgrade \
         the program that runs it there, or take away its store or path",
        new.job_name(),
        places.directory.display(),
        former.directory.display()
    ))
}

fn latest_start(lock: &Place) -> Option<Timestamp> {
    let sighting = Sighting::take(&Dir::open(lock.directory()).ok()?, lock).ok()?;
    sighting.content.record()?.started
}

/// An error if the job is only where the caller has it without `sudo`. To go on would split it.
pub fn check_sudo(places: &Places, new: &Place) -> Result<()> {
    let Some(store) = &places.default else { return Ok(()) };
    let name = new.job_name();
    let Some((theirs, _)) = find_among(&store.without_sudo, new, &name) else { return Ok(()) };
    Err(Error::invalid(format_args!(
        "\"{name}\" is your own job, in {}, but under sudo the store is {}: \
         leave out sudo, or name the store that you mean",
        theirs.lock.directory().display(),
        places.directory.display()
    )))
}

fn find_among<'a>(
    formers: &'a [Former],
    new: &Place,
    name: &str,
) -> Option<(OldJob<'a>, Result<Look>)> {
    if formers.is_empty() || !is_unused(new) {
        return None;
    }
    formers.iter().find_map(|former| {
        let old = OldJob::at(former, &new.file_name)?;
        let look = old.look(name)?;
        Some((old, look))
    })
}

/// Each with the place that it is to have.
fn jobs_in(former: &Former, places: &Places) -> Vec<(Place, Result<Look>)> {
    let files = former.directory.read_dir().into_iter().flatten().flatten();
    let lock_files: BTreeSet<_> =
        files.filter_map(|file| lock_file_of(&file.file_name())).collect();
    let job = |file_name| {
        let new = Place::new(&places.directory, file_name);
        let (_, look) = find_among(std::slice::from_ref(former), &new, &new.job_name())?;
        Some((new, look))
    };
    lock_files.into_iter().filter_map(job).collect()
}

fn lock_file_of(file_name: &OsStr) -> Option<OsString> {
    let file_name = file_name.to_str()?;
    let without_note = |kind: NoteKind| file_name.strip_suffix(kind.as_str())?.strip_suffix('.');
    let lock_file = BEFORE_A_RUN.into_iter().find_map(without_note).unwrap_or(file_name);
    lock_file.ends_with(name::SUFFIX).then(|| lock_file.into())
}

/// Pauses and what is declared go ahead of a job that is held. The period is left out, so that no
/// run is refused on sight of it: the job would stay where a reboot loses it.
fn with_notes_of(new: &Place, mut look: Look) -> Look {
    look.notes.period = None;
    let Ok(dir) = Dir::open(new.directory()) else { return look };
    for kind in NoteKind::PAUSES.into_iter().chain([NoteKind::Limits, NoteKind::Declaration]) {
        let file = notes::file(&dir, new, kind);
        if !matches!(file.presence(), Presence::Absent) {
            notes::load(&mut look.notes, kind, &file);
        }
    }
    look
}

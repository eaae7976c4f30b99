//! A lock file that is held: its record, and its release.

use std::io;
use std::time::Duration;

use jiff::Timestamp;

use super::bytes::{Head, comes_true, retry};
use super::hazards::Setting;
use super::place::Place;
use super::side::SideFile;
use super::{errors, faults, ledger, logs, notes};
use crate::model::content::Content;
use crate::model::format1;
use crate::model::history::RunId;
use crate::model::notes::{NoteKind, Notes, Stop, rewritten};
use crate::model::used_period::UsedPeriod;
use crate::store::{Carrier, Ending, Hold, Loaded, Start};
use crate::sys::{Dir, LockFile, Marking, Probe, Target, Watch};
use crate::text::gist;
use crate::warning::{warn, warn_if_terminal};
use crate::{Error, PastRun, Record, Result};

/// How long to outwait a contender, which has the file's lock only until it sees our mark.
const CONTENDER_TIME: Duration = Duration::from_millis(500);
/// How long a forked child is given to reach its `exec`, which closes its copy of the lock.
const EXEC_TIME: Duration = Duration::from_millis(20);

/// A lock file and its directory, open but not locked.
pub struct Opened {
    pub place: Place,
    pub dir: Dir,
    pub file: LockFile,
    pub setting: Setting,
    /// False for the `path` option.
    pub is_in_store: bool,
}

pub struct FileHold {
    place: Place,
    /// The first slot's, if this is another.
    place_of_job: Option<Place>,
    /// The job's name, if it is `NAME@HOST` in a store.
    job_of_a_host: Option<String>,
    dir: Dir,
    /// `None` once the lock has been left to a child.
    file: Option<LockFile>,
    /// Another user's file that was replaced. `flock(1)` may be waiting for it, so it stays locked.
    taken_over: Option<LockFile>,
    is_in_store: bool,
    /// The error that the run's start showed, which is an earlier run's.
    carried_error: Option<String>,
    /// How many names the file had at the last look, or `None` if it had gone from the path.
    links: Option<u64>,
    /// What was loaded, until the work has had control.
    head: Option<Head>,
    /// What replacing the loaded content is worth a warning for.
    replacing: Option<String>,
    was_format_1: bool,
    /// What the run's start replaced: the record, and the period if it has one.
    replaced: (Option<Head>, Option<Vec<u8>>),
    mark: Mark,
    is_cleaned: bool,
    inheritors: Inheritors,
    spent_watch: Option<Watch>,
}

#[derive(PartialEq)]
enum Mark {
    Missing,
    Narrow,
    Wide,
}

/// Who keeps the lock after its release.
#[derive(PartialEq)]
enum Inheritors {
    Nobody,
    /// They go on with the run, so they keep its mark too.
    ForkedChildren,
    /// They outlive the run, as they would under `flock(1)`.
    Programs,
}

impl FileHold {
    pub fn new(opened: Opened, marked: bool, links: u64) -> Self {
        let Opened { place, dir, file, setting: Setting { is_cleaned, .. }, is_in_store } = opened;
        if is_cleaned {
            dir.keep_from_cleaners(true);
        }
        Self {
            place,
            place_of_job: None,
            job_of_a_host: None,
            dir,
            file: Some(file),
            taken_over: None,
            is_in_store,
            carried_error: None,
            links: Some(links),
            head: None,
            replacing: None,
            was_format_1: false,
            replaced: (None, None),
            mark: if marked { Mark::Narrow } else { Mark::Missing },
            is_cleaned,
            inheritors: Inheritors::Nobody,
            spent_watch: None,
        }
    }

    pub fn heed_pause_of(&mut self, job: Place) {
        self.place_of_job = Some(job);
    }

    pub fn heed_pause_of_bare_name(&mut self, job: &str) {
        self.job_of_a_host = Some(job.into());
    }

    /// Closing a watch at once would cost the start of the run several milliseconds.
    pub fn keep_until_release(&mut self, mut watch: Watch) {
        watch.stop();
        self.spent_watch = Some(watch);
    }

    /// Makes sure that our descriptors are still ours: the work may have closed them all.
    fn verify(&mut self) -> Result<()> {
        // Each check also keeps a descriptor that is not ours from being closed, so all are made.
        self.taken_over.take_if(|file| !file.verify());
        let has_dir = self.dir.verify();
        let has_file = self.file.as_mut().is_some_and(LockFile::verify);
        if has_dir && has_file {
            return Ok(());
        }
        #[allow(clippy::forget_non_drop, reason = "on Linux a watch has a descriptor")]
        std::mem::forget(self.spent_watch.take());
        Err(Error::lost(self.place.path.display(), "its descriptor was closed"))
    }

    /// Puts `line` in the file, and answers what was there. That is read before each write, since
    /// the work itself may have put data there, as Composer does in `composer.lock`.
    fn overwrite(&mut self, line: Vec<u8>) -> io::Result<Option<Head>> {
        let Some(file) = &self.file else { return Ok(None) };
        let file = file.writable()?;
        if self.links > Some(1) {
            return Err(io::Error::other("it has several hard links, and is left as it is"));
        }
        let head = match self.head.take() {
            Some(head) => head,
            None => Head::read(file)?,
        };
        if head.is_foreign() {
            return Err(io::Error::other(
                "it holds data that is not a lock record, and is left as it is",
            ));
        }
        head.overwrite(file, line)?;
        Ok(Some(head))
    }

    /// Like [`overwrite`](Self::overwrite), in the file that the path names now.
    fn write(&mut self, line: Vec<u8>) -> Result<Option<Head>> {
        if self.links.is_none() {
            // A monitor that still has the old file open must not find `running` left behind in it.
            let _ = self.overwrite(line.clone());
            self.follow_path()?;
        }
        let written = self.take_over().and_then(|()| self.overwrite(line));
        written.map_err(|cause| self.place.error("write", cause))
    }

    /// Whoever may write the store may record runs. So a lock file that only its first user may
    /// write is replaced by a copy, which is locked before it gets the name.
    fn take_over(&mut self) -> io::Result<()> {
        let Some(theirs) = self.file.as_ref().filter(|file| file.writable().is_err()) else {
            return Ok(());
        };
        let head = Head::read(theirs.readable())?;
        if head.is_foreign() {
            return Ok(());
        }
        if !self.is_in_store || !self.dir.may_replace_files() {
            faults::leave_sign(&self.dir, &self.place);
            return Ok(());
        }
        faults::remove_sign(&self.place);
        let new = SideFile::new(&self.dir, &self.place, "new").place();
        let _ = std::fs::remove_file(&new.path);
        let copy = self.dir.open_to_lock(&new.file_name, Target::LockFile)?;
        if !copy.try_lock(false)? {
            return Err(io::Error::other("another program has locked its copy"));
        }
        head.restore(copy.writable()?)?;
        copy.writable()?.sync_data()?;
        std::fs::rename(new.path, &self.place.path)?;
        (self.taken_over, self.links) = (self.file.replace(copy), Some(1));
        Ok(())
    }

    /// The record to write in place of one whose error others must not read. This keeps that error.
    fn conceal(&self, record: &Record) -> Option<Record> {
        if !self.dir.admits_others()
            || record.error == self.carried_error && record.finished.is_none()
        {
            return None;
        }
        let line = errors::line_of(record)?;
        let run = (record.run, record.started);
        logs::add_error(&self.dir, &self.place, run, line).unwrap_or_else(warn_if_terminal);
        Some(Record { error: record.error.as_deref().map(|it| gist(it).into()), ..record.clone() })
    }

    /// The next run would make a new store, or find another, and start beside this one.
    fn has_lost_its_store(&self) -> bool {
        self.is_in_store && self.dir.has_left(self.place.directory())
    }

    /// The wide mark tells monitors that the record is the holder's.
    fn write_running(&mut self, record: &Record) -> Result<Option<Head>> {
        let replaced = self.write(record.to_json())?;
        if let Some(file) = self.file.as_ref().filter(|_| self.mark != Mark::Wide) {
            self.dir.widen_mark(&self.place.file_name, file);
            if self.mark == Mark::Narrow {
                self.mark = Mark::Wide;
            }
        }
        Ok(replaced)
    }

    /// Answers the note that was there.
    fn write_period(&self, period: &UsedPeriod) -> Result<Vec<u8>> {
        let mut replaced = Vec::new();
        notes::rewrite(&self.dir, &self.place, NoteKind::Period, &mut |old, _| {
            replaced = old.trim_ascii_end().to_vec();
            rewritten(old, |_| Some(period.clone()))
        })?;
        Ok(replaced)
    }

    fn read_record(&mut self) -> Result<Option<Record>> {
        let Some(file) = self.file.as_ref().filter(|_| self.place.is_lock_file()) else {
            return Ok(None);
        };
        let head = Head::read(file.readable()).map_err(|cause| self.place.error("read", cause))?;
        let content = head.content();
        self.head = Some(head);
        self.replacing = self.warning_of(&content);
        let mut record = content.into_record().unwrap_or_default();
        self.was_format_1 = format1::is_format_of(&record);
        notes::add_details(&self.dir, &self.place, &mut record);
        Ok(Some(record))
    }

    fn read_notes(&self, kinds: &[NoteKind]) -> Notes {
        let mut notes = Notes::default();
        for &kind in kinds.iter().filter(|_| self.file.is_some() && self.place.is_lock_file()) {
            let lock = match &self.place_of_job {
                Some(job) if NoteKind::PAUSES.contains(&kind) => job,
                _ => &self.place,
            };
            notes::load(&mut notes, kind, &notes::file(&self.dir, lock, kind));
            if let (NoteKind::Pause, Some(job)) = (kind, &self.job_of_a_host) {
                notes::load_pause_of_bare_name(&mut notes, &self.dir, lock, job);
            }
        }
        notes
    }

    fn remove_details(&self) {
        SideFile::new(&self.dir, &self.place, format1::DETAILS)
            .remove()
            .unwrap_or_else(warn_if_terminal);
    }

    /// Moves the lock to the file that the path names now.
    fn follow_path(&mut self) -> Result<()> {
        let (file, links) = lock_anew(&self.place, &self.dir, CONTENDER_TIME)?;
        self.links = Some(links);
        match self.file.replace(file) {
            _ if self.inheritors == Inheritors::ForkedChildren => self.share_with_children(),
            Some(old) if self.inheritors == Inheritors::Nobody => old.unlock(),
            _ => {}
        }
        Ok(())
    }

    fn links_at_path(&self) -> Option<u64> {
        self.dir.links_of(&self.place.file_name, self.file.as_ref()?)
    }

    fn warning_of(&self, content: &Content) -> Option<String> {
        let path = self.place.path.display();
        match content {
            Content::Damaged(cause) => {
                Some(format!("replacing the damaged record in {path}: {cause}"))
            }
            Content::Stamp(stamp) if !stamp.unknown.is_empty() => {
                let keys: Vec<_> = stamp.unknown.keys().map(String::as_str).collect();
                Some(format!(
                    "the stamp in {path} becomes a record, which keeps its other keys: {}",
                    keys.join(", ")
                ))
            }
            _ => None,
        }
    }
}

/// Files cannot change together, so their order stands in for a transaction. The record comes first
/// at a start and last at an ending: a run that is killed in between reads crashed, never complete.
impl Hold for FileHold {
    fn load(&mut self, kinds: &[NoteKind]) -> Result<Loaded> {
        let (record, notes) = (self.read_record(), self.read_notes(kinds));
        Ok(Loaded { record, notes, now: Timestamp::now(), visible: self.mark != Mark::Missing })
    }

    fn begin(&mut self, start: &Start) -> Result<()> {
        if let Some(run) = start.unlogged {
            logs::add_run(&self.dir, &self.place, run).unwrap_or_else(warn_if_terminal);
        }
        self.carried_error = start.record.error.clone();
        self.replaced = (self.write_running(start.record)?, None);
        if let Some(warning) = self.replacing.take() {
            warn(warning);
        }
        match start.period.map(|period| self.write_period(period)).transpose() {
            Ok(replaced) => self.replaced.1 = replaced,
            Err(error) => {
                self.take_back().unwrap_or_else(warn);
                return Err(error);
            }
        }
        Ok(())
    }

    fn take_back(&mut self) -> Result<()> {
        let (record, period) = std::mem::take(&mut self.replaced);
        if period.is_some() {
            notes::rewrite(&self.dir, &self.place, NoteKind::Period, &mut |_, _| period.clone())?;
        }
        match record {
            Some(head) => self.write(head.bytes.trim_ascii_end().to_vec()).map(drop),
            None => Ok(()),
        }
    }

    fn confirm(&mut self, kinds: &[NoteKind]) -> Result<(Timestamp, Notes)> {
        self.head = None;
        if self.file.is_some() {
            self.verify()?;
            let mut links = self.file.as_ref().and_then(|file| file.links_at(&self.place.path));
            if links.is_none() {
                if self.has_lost_its_store() {
                    let path = self.place.path.display();
                    return Err(Error::lost(path, "its store was deleted or replaced"));
                }
                links = self.links_at_path();
            }
            if links.is_none() && self.links.is_some() {
                let path = self.place.path.display();
                warn(format_args!("{path} was deleted or replaced while it was locked"));
            }
            self.links = links;
        }
        Ok((Timestamp::now(), self.read_notes(kinds)))
    }

    fn save(&mut self, record: &Record) -> Result<()> {
        let concealed = self.conceal(record);
        self.write_running(concealed.as_ref().unwrap_or(record)).map(drop)
    }

    fn save_output(&mut self, run: RunId, output: &[u8]) -> Result<()> {
        logs::add_output_so_far(&self.dir, &self.place, run, output)
    }

    fn end(&mut self, ending: &Ending) -> Result<()> {
        if let Some(Err(error)) = ending.period.map(|period| self.write_period(period)) {
            // The record still tells the next run how this one ended.
            warn(error);
        }
        let concealed = self.conceal(ending.record);
        let record = concealed.as_ref().unwrap_or(ending.record);
        let run =
            concealed.as_ref().map(|it| PastRun { error: it.error.clone(), ..ending.run.clone() });
        let ending = Ending { record, run: run.as_ref().unwrap_or(ending.run), ..*ending };
        logs::add_ending(&self.dir, &self.place, &ending).unwrap_or_else(warn_if_terminal);
        self.write(record.to_json())?;
        if self.was_format_1 {
            self.remove_details();
        }
        Ok(())
    }

    fn clear(&mut self) -> Result<()> {
        self.write(Vec::new())?;
        self.remove_details();
        faults::remove_sign(&self.place);
        for log in logs::files(&self.dir, &self.place) {
            log.remove().unwrap_or_else(warn);
        }
        ledger::of_hooks(&self.dir, &self.place).remove().unwrap_or_else(warn);
        for kind in NoteKind::OF_RUNS {
            notes::file(&self.dir, &self.place, kind).remove().unwrap_or_else(warn);
        }
        Ok(())
    }

    fn is_held(&mut self) -> bool {
        self.verify().is_ok()
            && !self.has_lost_its_store()
            && (self.links_at_path().is_some()
                || (self.mark != Mark::Missing && !self.dir.is_deleted()))
    }

    fn poll_stop(&mut self) -> Option<Stop> {
        self.verify().ok()?;
        self.read_notes(&[NoteKind::Stop]).stop
    }

    /// Closing frees a lock only with the last copy of its descriptor; unlocking frees it in all.
    fn release(self: Box<Self>) {
        let Some(file) = &self.file else { return };
        if self.inheritors != Inheritors::ForkedChildren {
            self.dir.unmark(&self.place.file_name, file);
        }
        if self.inheritors == Inheritors::Nobody {
            file.unlock();
            self.taken_over.iter().for_each(LockFile::unlock);
            if self.is_cleaned {
                self.dir.keep_from_cleaners(false);
            }
        }
    }

    fn carrier(&mut self) -> &mut dyn Carrier {
        self
    }
}

impl Carrier for FileHold {
    fn share_with_children(&mut self) {
        self.inheritors = Inheritors::ForkedChildren;
        self.spent_watch = None;
        self.dir.share_with_children();
        if let Some(file) = &mut self.file {
            file.share_with_children();
        }
    }

    /// The only way to learn whether a child has a copy of the lock is to close ours and try again.
    /// A second mark bridges that gap, in which the run would look crashed and another could start.
    fn reclaim(&mut self) -> bool {
        let (Ok(()), Ok(bridge)) = (self.verify(), Dir::open(self.place.directory())) else {
            return false;
        };
        let Some(file) = self.file.take() else { return false };
        let name = &self.place.file_name;
        let bridged = matches!(bridge.mark(name, &file, false), Marking::Set | Marking::RivalFound);
        drop(file);
        self.dir.close();

        if !comes_true(EXEC_TIME, || bridge.probe(name, None) != Probe::Wide) {
            return false;
        }
        let patience = if bridged { CONTENDER_TIME } else { EXEC_TIME };
        let Ok((file, links)) = lock_anew(&self.place, &bridge, patience) else { return false };
        bridge.widen_mark(name, &file);
        (self.dir, self.file, self.links) = (bridge, Some(file), Some(links));
        if self.is_cleaned {
            self.dir.keep_from_cleaners(true);
        }
        self.share_with_children();
        true
    }

    fn is_displaced(&mut self) -> bool {
        self.verify().is_ok() && self.has_lost_its_store()
    }

    fn leave_to_inheritors(&mut self) {
        self.inheritors = Inheritors::Programs;
    }

    #[cfg(unix)]
    fn descriptors(&self) -> io::Result<Vec<std::os::fd::OwnedFd>> {
        let file = self.file.as_ref().map(LockFile::readable);
        file.into_iter().chain(self.dir.handle()).map(|file| Ok(file.try_clone()?.into())).collect()
    }
}

/// Locks the file that the path names now.
fn lock_anew(place: &Place, dir: &Dir, patience: Duration) -> Result<(LockFile, u64)> {
    let try_once = || {
        let file = dir.open_to_lock(&place.file_name, Target::LockFile)?;
        let links =
            if file.try_lock(false)? { dir.links_of(&place.file_name, &file) } else { None };
        Ok(links.map(|links| (file, links)))
    };
    match retry(patience, || try_once().transpose()) {
        Some(locked) => locked.map_err(|cause| place.open_error(cause)),
        None => {
            Err(place.error("write", io::Error::other("another program has locked the new file")))
        }
    }
}

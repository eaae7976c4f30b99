//! A lock file that is held: its record, and its release.

use std::io;
use std::time::Duration;

use jiff::Timestamp;

use super::Place;
use super::bytes::{Head, retry};
use super::take::Opened;
use crate::model::record::Content;
use crate::store::{Carrier, Hold, Loaded, Timing};
use crate::sys::{Dir, LockFile, Marking, Probe, Target, Watch};
use crate::warning::warn;
use crate::{Error, Record, Result, State};

/// How long to outwait a contender, which has the file's lock only until it sees our mark.
const CONTENDER_TIME: Duration = Duration::from_millis(500);
/// How long a forked child is given to reach its `exec`, which closes its copy of the lock.
const EXEC_TIME: Duration = Duration::from_millis(20);

pub struct FileHold {
    place: Place,
    dir: Dir,
    /// `None` once the lock has been left to a child.
    file: Option<LockFile>,
    /// How many names the file had at the last look, or `None` if it had gone from the path.
    links: Option<u64>,
    /// What was loaded, until the work has had control.
    head: Option<Head>,
    mark: Mark,
    is_cleaned: bool,
    heirs: Heirs,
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
enum Heirs {
    Nobody,
    /// They go on with the run, so they keep its mark too.
    ForkedChildren,
    /// They outlive the run, as they would under `flock(1)`.
    Programs,
}

impl FileHold {
    pub fn new(Opened { place, dir, file, is_cleaned }: Opened, marked: bool, links: u64) -> Self {
        if is_cleaned {
            dir.keep_from_cleaners(true);
        }
        Self {
            place,
            dir,
            file: Some(file),
            links: Some(links),
            head: None,
            mark: if marked { Mark::Narrow } else { Mark::Missing },
            is_cleaned,
            heirs: Heirs::Nobody,
            spent_watch: None,
        }
    }

    /// Closing a watch at once would cost the start of the run several milliseconds.
    pub fn keep_until_release(&mut self, mut watch: Watch) {
        watch.stop();
        self.spent_watch = Some(watch);
    }

    /// Makes sure that our descriptors are still ours: the work may have closed them all.
    fn verify(&mut self) -> Result<()> {
        // Each check also keeps a descriptor that is not ours from being closed, so both are made.
        let has_dir = self.dir.verify();
        let has_file = self.file.as_mut().is_some_and(LockFile::verify);
        if has_dir && has_file {
            return Ok(());
        }
        #[allow(clippy::forget_non_drop, reason = "on Linux a watch has a descriptor")]
        std::mem::forget(self.spent_watch.take());
        Err(Error::lost(self.place.path.display(), "its descriptor was closed"))
    }

    /// The file is read before each write, since the work itself may have put data there, as
    /// Composer does in `composer.lock`.
    fn write(&mut self, record: &Record) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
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
        let line = if record.status == State::Never { Vec::new() } else { record.to_json() };
        head.overwrite(file, line)
    }

    /// Moves the lock to the file that the path names now.
    fn follow_path(&mut self) -> Result<()> {
        let (file, links) = lock_anew(&self.place, &self.dir, CONTENDER_TIME)?;
        self.links = Some(links);
        match self.file.replace(file) {
            _ if self.heirs == Heirs::ForkedChildren => self.share_with_children(),
            Some(old) if self.heirs == Heirs::Nobody => old.unlock(),
            _ => {}
        }
        Ok(())
    }

    fn links_at_path(&self) -> Option<u64> {
        self.dir.links_of(&self.place.file_name, self.file.as_ref()?)
    }

    fn warn_of_content(&self, content: &Content) {
        let path = self.place.path.display();
        match content {
            Content::Damaged(cause) => {
                warn(format_args!("replacing the damaged record in {path}: {cause}"));
            }
            Content::Stamp(stamp) if !stamp.unknown.is_empty() => {
                let keys: Vec<_> = stamp.unknown.keys().map(String::as_str).collect();
                warn(format_args!(
                    "the stamp in {path} becomes a record, which keeps its other keys: {}",
                    keys.join(", ")
                ));
            }
            _ => {}
        }
    }
}

impl Hold for FileHold {
    fn confirm(&mut self) -> Result<Timestamp> {
        self.head = None;
        if self.file.is_some() {
            self.verify()?;
            let links = self.links_at_path();
            if links.is_none() && self.links.is_some() {
                let path = self.place.path.display();
                warn(format_args!("{path} was deleted or replaced while it was locked"));
            }
            self.links = links;
        }
        Ok(Timestamp::now())
    }

    fn is_held(&mut self) -> bool {
        self.verify().is_ok()
            && (self.links_at_path().is_some()
                || (self.mark != Mark::Missing && !self.dir.is_deleted()))
    }

    fn load(&mut self) -> Result<Option<Loaded>> {
        let Some(file) = self.file.as_ref().filter(|_| self.place.is_lock_file()) else {
            return Ok(None);
        };
        let head = Head::read(file.readable()).map_err(|cause| self.place.error("read", cause))?;
        let content = head.content();
        if file.writable().is_ok() {
            self.warn_of_content(&content);
        }
        self.head = Some(head);
        let record = content.into_record().unwrap_or_default();
        Ok(Some(Loaded { record, now: Timestamp::now(), visible: self.mark != Mark::Missing }))
    }

    fn save(&mut self, record: &Record) -> Result<()> {
        if self.links.is_none() {
            // A monitor that still has the old file open must not find `running` left behind in it.
            let _ = self.write(record);
            self.follow_path()?;
        }
        self.write(record).map_err(|cause| self.place.error("write", cause))?;
        if let Some(file) = &self.file
            && record.status == State::Running
            && self.mark != Mark::Wide
        {
            self.dir.widen_mark(&self.place.file_name, file);
            if self.mark == Mark::Narrow {
                self.mark = Mark::Wide;
            }
        }
        Ok(())
    }

    /// Closing frees a lock only with the last copy of its descriptor; unlocking frees it in all.
    fn release(self: Box<Self>) {
        let Some(file) = &self.file else { return };
        if self.heirs != Heirs::ForkedChildren {
            self.dir.unmark(&self.place.file_name, file);
        }
        if self.heirs == Heirs::Nobody {
            file.unlock();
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
    fn timing(&self) -> Option<Timing> {
        None
    }

    fn share_with_children(&mut self) {
        self.heirs = Heirs::ForkedChildren;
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
        let bridged = matches!(bridge.mark(name, &file, false), Marking::Set | Marking::Contested);
        drop(file);
        self.dir.close();

        let has_no_other_mark = || (bridge.probe(name, None) != Probe::Wide).then_some(());
        if retry(EXEC_TIME, has_no_other_mark).is_none() {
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

    fn leave_to_heirs(&mut self) {
        self.heirs = Heirs::Programs;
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

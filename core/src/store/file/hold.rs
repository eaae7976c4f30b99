//! A lock file that is held: its record, and its release.

use std::io;
use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Place;
use super::bytes::Head;
use crate::record::Content;
use crate::store::Hold;
use crate::sys::{Dir, LockFile, Marking, Probe, Watch};
use crate::warning::warn;
use crate::{Error, Record, Result};

/// How long to outwait a contender, which has the file's lock only until it sees our mark.
const CONTENDER_TIME: Duration = Duration::from_millis(500);
/// How long a forked child is given to reach its `exec`, which closes its copy of the lock.
const EXEC_TIME: Duration = Duration::from_millis(20);

pub struct FileHold {
    place: Place,
    dir: Dir,
    /// `None` once the lock has been left to a child.
    file: Option<LockFile>,
    marked: bool,
    /// How many names the file had when it was last checked.
    links: u64,
    shared_with_children: bool,
    /// Closing a watch at once would cost the start of the run several milliseconds.
    spent_watch: Option<Watch>,
}

impl FileHold {
    pub fn new(
        place: Place,
        dir: Dir,
        file: LockFile,
        marked: bool,
        links: u64,
        mut watch: Option<Watch>,
    ) -> Self {
        watch.iter_mut().for_each(Watch::stop);
        Self {
            place,
            dir,
            file: Some(file),
            marked,
            links,
            shared_with_children: false,
            spent_watch: watch,
        }
    }

    /// Makes sure that our descriptors are still ours: the work may have closed them all.
    fn verify(&mut self) -> Result<()> {
        // Not `&&`: each check also keeps a descriptor that is not ours from being closed.
        if self.dir.verify() & self.file.as_mut().is_some_and(LockFile::verify) {
            return Ok(());
        }
        #[allow(clippy::forget_non_drop, reason = "on Linux a watch has a descriptor")]
        std::mem::forget(self.spent_watch.take());
        Err(Error::lost(self.place.path.display(), "its descriptor was closed"))
    }

    /// Reads the file and replaces its content with what `line` makes of it. It is read every
    /// time, since the work itself may have put data there, as Composer does in `composer.lock`.
    fn rewrite(&self, line: impl FnOnce(&Head) -> Vec<u8>) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let written = file.writable().and_then(|file| {
            if self.links > 1 {
                return Err(io::Error::other("it has several hard links, and is left as it is"));
            }
            let head = Head::read(file)?;
            head.overwrite(file, line(&head))
        });
        written.map_err(|cause| self.place.error("write", cause))
    }

    /// Writes `record`, to a new file if ours has gone from the path.
    fn save(&mut self, record: Option<&Record>) -> Result<()> {
        let write =
            |hold: &Self| record.map_or(Ok(()), |record| hold.rewrite(|_| record.to_json()));
        if let Some(links) = self.links_at_path() {
            self.links = links;
            return write(self);
        }
        warn(format_args!(
            "{} was deleted or replaced while it was locked",
            self.place.path.display()
        ));
        if record.is_none() {
            return Ok(());
        }
        // A monitor that still has the old file open must not find `running` left behind in it.
        let _ = write(self);
        let (file, links) = lock_anew(&self.place, &self.dir, CONTENDER_TIME)?;
        self.links = links;
        if let Some(old) = self.file.replace(file).filter(|_| !self.shared_with_children) {
            old.unlock();
        } else {
            self.share_with_children();
        }
        write(self)
    }

    fn links_at_path(&self) -> Option<u64> {
        self.dir.links_of(&self.place.file_name, self.file.as_ref()?)
    }
}

impl Hold for FileHold {
    fn begin(&mut self, next: &dyn Fn(Record, Timestamp) -> Record) -> Result<Option<Record>> {
        let Some(file) = self.file.as_ref().filter(|_| self.place.is_lock_file()) else {
            return Ok(None);
        };
        let mut begun = None;
        self.rewrite(|head| {
            let content = head.content();
            if let Content::Damaged(cause) = &content {
                warn(format_args!(
                    "replacing the damaged record in {}: {cause}",
                    self.place.path.display()
                ));
            }
            let record = next(content.into_record().unwrap_or_default(), Timestamp::now());
            begun.insert(Record { marked: (!self.marked).then_some(false), ..record }).to_json()
        })?;
        self.dir.widen_mark(&self.place.file_name, file);
        Ok(begun)
    }

    fn update(&mut self, record: &Record) -> Result<()> {
        self.verify()?;
        self.save(Some(record))
    }

    fn read(&mut self) -> Option<Record> {
        self.verify().ok()?;
        Head::read(self.file.as_ref()?.readable()).ok()?.content().into_record()
    }

    fn erase(&mut self) -> Result<()> {
        if !self.place.is_lock_file() {
            return Err(self.place.error("write", "its name does not end in .lock"));
        }
        self.rewrite(|_| Vec::new())
    }

    fn now(&mut self) -> Timestamp {
        Timestamp::now()
    }

    fn held(&mut self) -> bool {
        self.verify().is_ok()
            && (self.links_at_path().is_some() || (self.marked && !self.dir.is_deleted()))
    }

    fn can_be_lost(&self) -> bool {
        false
    }

    fn release(mut self: Box<Self>, ending: Option<&Record>) -> Result<()> {
        if self.file.is_none() {
            return Ok(());
        }
        self.verify()?;
        let saved = self.save(ending);
        // Closing frees a lock only with the last copy of its descriptor; unlocking frees it in all.
        if let Some(file) = self.file.as_ref().filter(|_| !self.shared_with_children) {
            self.dir.unmark(&self.place.file_name, file);
            file.unlock();
        }
        saved
    }

    fn share_with_children(&mut self) {
        self.shared_with_children = true;
        self.spent_watch = None;
        self.dir.share_with_children();
        self.file.iter_mut().for_each(LockFile::share_with_children);
    }

    /// The only way to learn whether a child has a copy of the lock is to close ours and try again.
    /// A second mark bridges that gap, in which the run would look crashed and another could start.
    fn reclaim(&mut self) -> bool {
        let (Ok(()), Ok(bridge)) = (self.verify(), Dir::open(self.place.directory())) else {
            return false;
        };
        let name = &self.place.file_name;
        let mark = |file| bridge.mark(name, &file) != Marking::Impossible;
        let bridged = self.file.take().is_some_and(mark);
        self.dir.close();
        let alone = || (bridge.probe(name, None) != Probe::Stamped).then_some(());
        let patience = if bridged { CONTENDER_TIME } else { EXEC_TIME };
        let relock = |()| lock_anew(&self.place, &bridge, patience).ok();
        let Some((file, links)) = retry(EXEC_TIME, alone).and_then(relock) else { return false };
        bridge.widen_mark(name, &file);
        (self.dir, self.file, self.links) = (bridge, Some(file), links);
        true
    }

    #[cfg(unix)]
    fn descriptors(&self) -> io::Result<Vec<std::os::fd::OwnedFd>> {
        let file = self.file.as_ref().map(LockFile::readable);
        file.into_iter().chain(self.dir.handle()).map(|file| Ok(file.try_clone()?.into())).collect()
    }
}

/// Locks the file that the path names now.
fn lock_anew(place: &Place, dir: &Dir, patience: Duration) -> Result<(LockFile, u64)> {
    let name = &place.file_name;
    let locked = retry(patience, || {
        let attempt = dir.open_to_lock(name, true).and_then(|file| {
            let links = if file.try_lock()? { dir.links_of(name, &file) } else { None };
            Ok(links.map(|links| (file, links)))
        });
        attempt.map_err(|cause| place.open_error(cause)).transpose()
    });
    locked.unwrap_or_else(|| Err(place.error("write", "another program has locked the new file")))
}

fn retry<T>(patience: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            None if start.elapsed() < patience => sleep(Duration::from_micros(200)),
            answer => return answer,
        }
    }
}

//! A store's directory, and the marks on it.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::fchown;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::fs::{self, Access, AtFlags, CWD, FlockOperation, Mode, OFlags, RawMode};
use rustix::io::Errno;
use rustix::process::geteuid;

use super::descriptor::Descriptor;
use super::{Facts, LockFile, os};
use crate::sys::{FileSystem, Marking, Marks, Probe};

/// What [`root`] answered when this process first opened a directory.
static FIRST_ROOT: AtomicU64 = AtomicU64::new(0);

pub struct Dir {
    way_in: WayIn,
    pub(super) facts: Facts,
}

enum WayIn {
    Open(Descriptor),
    /// A directory that may be entered but not read cannot be opened, nor therefore marked.
    Path(PathBuf),
}

impl Dir {
    pub fn open(path: &Path) -> io::Result<Self> {
        if FIRST_ROOT.load(Relaxed) == 0 {
            FIRST_ROOT.store(root(), Relaxed);
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        match Descriptor::open(|| Ok(fs::open(path, flags, Mode::empty())?)) {
            Err(denied) if denied.kind() == io::ErrorKind::PermissionDenied => {
                Ok(Self { facts: fs::stat(path)?.into(), way_in: WayIn::Path(path.to_owned()) })
            }
            opened => {
                opened.map(|opened| Self { facts: opened.facts, way_in: WayIn::Open(opened) })
            }
        }
    }

    /// Like `mkdir -p`, but root gives each new directory to the owner of the one it is in, who
    /// would otherwise be locked out of their own store.
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::create_with(path, |_| None)
    }

    /// Creates a directory that gives others no access. Without a `mode`, it admits the group that
    /// may write the directory that it is in, if one may.
    pub fn create_store(path: &Path, mode: Option<u32>) -> io::Result<Self> {
        let usual = |parent: &Self| if parent.is_a_groups() { 0o770 } else { 0o700 };
        Self::create_with(path, |parent| {
            Some(Mode::from_raw_mode(mode.unwrap_or(usual(parent)) as RawMode))
        })
    }

    /// Without a mode, the umask decides.
    fn create_with(path: &Path, mode_in: impl Fn(&Self) -> Option<Mode>) -> io::Result<Self> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Self::open(path);
        };
        let parent = match Self::open(parent) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => Self::create(parent),
            opened => opened,
        }?;
        let (directory, new) = parent.locate(name);
        let mode = mode_in(&parent);
        let first_mode = Mode::from_raw_mode(if mode.is_some() { 0o700 } else { 0o777 });
        match fs::mkdirat(directory, &*new, first_mode) {
            Err(Errno::EXIST) => return Self::open(path),
            made => made?,
        }
        let created = parent.open_file(name, OFlags::DIRECTORY)?;
        // Some file systems have no owners or modes. The lock works there all the same.
        if let Some(mode) = mode.filter(|mode| mode.contains(Mode::WGRP))
            && (!parent.is_a_groups() || fchown(&created, None, Some(parent.facts.group)).is_ok())
        {
            let _ = fs::fchmod(&created, mode | (parent.facts.mode & Mode::SGID));
        }
        parent.give_away(created);
        Self::open(path)
    }

    /// Whether its group may write it, and not everyone.
    pub(super) fn is_a_groups(&self) -> bool {
        self.facts.mode.contains(Mode::WGRP) && !self.facts.mode.contains(Mode::WOTH)
    }

    /// Whether users who are neither its owner nor in its group can reach its files.
    pub fn admits_others(&self) -> bool {
        self.facts.mode.contains(Mode::XOTH)
    }

    /// Whether it keeps users from deleting each other's files, as `/tmp` does.
    pub fn is_sticky(&self) -> bool {
        self.facts.mode.contains(Mode::SVTX)
    }

    /// Whether this process may put a file of its own in the place of another user's.
    pub fn may_replace_files(&self) -> bool {
        let (directory, path) = self.locate(".".as_ref());
        !self.is_sticky()
            && fs::accessat(directory, &*path, Access::WRITE_OK, AtFlags::EACCESS).is_ok()
    }

    pub(super) fn give_away(&self, created: impl AsFd) {
        if geteuid().is_root() {
            let _ = fchown(created, Some(self.facts.owner), None);
        }
    }

    /// How many hard links `file` has, or `None` if `name` no longer names it.
    pub fn links_of(&self, name: &OsStr, file: &LockFile) -> Option<u64> {
        let (directory, path) = self.locate(name);
        file.links_if(os::facts_at(directory, &path))
    }

    pub(super) fn locate<'a>(&self, name: &'a OsStr) -> (BorrowedFd<'_>, Cow<'a, Path>) {
        match &self.way_in {
            WayIn::Open(descriptor) => (descriptor.as_fd(), Path::new(name).into()),
            WayIn::Path(path) => (CWD, path.join(name).into()),
        }
    }

    /// The owner of `file`, if anyone could have put it here and it is neither ours nor root's.
    pub fn stranger_owning(&self, file: &LockFile) -> Option<String> {
        let owner = file.descriptor.facts.owner;
        let stranger =
            self.facts.mode.contains(Mode::WOTH) && owner != 0 && owner != geteuid().as_raw();
        stranger.then(|| format!("uid {owner}"))
    }

    pub fn is_deleted(&self) -> bool {
        self.handle()
            .is_some_and(|handle| os::facts_of(handle.as_fd()).is_ok_and(|now| now.links == 0))
    }

    /// Whether `path` has stopped leading here. A daemon that has given up its rights or changed its
    /// root cannot follow the path, but everyone else still can.
    pub fn has_left(&self, path: &Path) -> bool {
        let leads_elsewhere = match fs::stat(path) {
            Ok(found) => Facts::from(found).id != self.facts.id,
            Err(cause) => matches!(cause, Errno::NOENT | Errno::NOTDIR),
        };
        self.is_deleted() || (leads_elsewhere && root() == FIRST_ROOT.load(Relaxed))
    }

    /// Whether another host may share the directory, and yet not its locks.
    pub fn locks_may_stay_local(&self) -> bool {
        self.file_system() != FileSystem::Local && !os::has_server_locks(self.facts.id.device)
    }

    pub fn file_system(&self) -> FileSystem {
        let found = match &self.way_in {
            WayIn::Open(descriptor) => fs::fstatfs(descriptor.as_fd()),
            WayIn::Path(path) => fs::statfs(path),
        };
        found.map_or(FileSystem::Local, |found| os::file_system(&found, self.facts.id.device))
    }

    /// systemd-tmpfiles spares a directory that has a lock on it, and all that is in it.
    pub fn keep_from_cleaners(&self, keep: bool) {
        let operation =
            if keep { FlockOperation::NonBlockingLockShared } else { FlockOperation::Unlock };
        if let Some(handle) = self.handle() {
            // It fails while the cleaner itself is at work, which is no reason not to run.
            let _ = fs::flock(handle, operation);
        }
    }

    /// Makes the names of new files outlast a power cut, where the file system can.
    pub fn sync(&self) -> io::Result<()> {
        match self.handle().map(File::sync_all) {
            Some(Err(cause)) if cause.kind() != io::ErrorKind::InvalidInput => Err(cause),
            _ => Ok(()),
        }
    }

    pub fn wide_marks(&self) -> Marks {
        Marks::wide_ones_of(self.handle())
    }

    pub fn handle(&self) -> Option<&File> {
        match &self.way_in {
            WayIn::Open(descriptor) => Some(descriptor),
            WayIn::Path(_) => None,
        }
    }

    /// Sets the one-byte mark of a holder of `name`.
    pub fn mark(&self, name: &OsStr, _file: &LockFile, shared: bool) -> Marking {
        os::mark(self.handle(), name, shared)
    }

    /// Widens the mark to two bytes, which says that the record is the holder's.
    pub fn widen_mark(&self, name: &OsStr, _file: &LockFile) {
        os::widen_mark(self.handle(), name);
    }

    pub fn unmark(&self, name: &OsStr, _file: &LockFile) {
        os::unmark(self.handle(), name);
    }

    /// Looks for a holder of `name` other than the one that marked through this `Dir`.
    pub fn probe(&self, name: &OsStr, file: Option<&File>) -> Probe {
        os::probe(self.handle(), name, file)
    }

    /// Whether the descriptor is still ours.
    pub fn verify(&mut self) -> bool {
        match &mut self.way_in {
            WayIn::Open(descriptor) => descriptor.verify(),
            WayIn::Path(_) => true,
        }
    }

    /// Closes the descriptor, and with it this process's share of the mark. Nothing works afterwards.
    pub fn close(&mut self) {
        self.way_in = WayIn::Path("/dev/null".into());
    }

    pub fn share_with_children(&mut self) {
        if let WayIn::Open(descriptor) = &mut self.way_in {
            descriptor.share_with_children();
        }
    }
}

/// A number that changes with this process's root directory.
fn root() -> u64 {
    let id = fs::stat("/").map(|found| Facts::from(found).id);
    id.map_or(1, |id| id.device.rotate_left(32) ^ id.inode)
}

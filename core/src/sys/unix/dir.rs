//! A store's directory: opening and creating the lock files in it.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::fchown;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use rustix::fs::{self, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::geteuid;

use super::descriptor::Descriptor;
use super::{Facts, FileId, LockFile, os, without_forks};
use crate::sys::{Marking, Probe};

/// Never follow a symlink, hang on a FIFO, gain a terminal or leak into another program.
const CAUTIOUS: OFlags =
    OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);
const MOST_OPENINGS: u32 = 1000;
/// For how many milliseconds a refusal may be due to another user's creating the file just now.
const MOST_REFUSALS: u32 = 20;

pub struct Dir {
    way_in: WayIn,
    facts: Facts,
}

enum WayIn {
    Open(Descriptor),
    /// A directory that may be entered but not read cannot be opened, nor therefore marked.
    Path(PathBuf),
}

impl Dir {
    pub fn open(path: &Path) -> io::Result<Self> {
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
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Self::open(path);
        };
        let parent = match Self::open(parent) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => Self::create(parent),
            opened => opened,
        }?;
        let (directory, new) = parent.locate(name);
        match fs::mkdirat(directory, &*new, Mode::from_raw_mode(0o777)) {
            Err(Errno::EXIST) => {}
            made => {
                made?;
                parent.give_away(parent.open_file(name, OFlags::DIRECTORY)?);
            }
        }
        Self::open(path)
    }

    fn give_away(&self, created: impl AsFd) {
        if geteuid().is_root() {
            let _ = fchown(created, Some(self.facts.owner), None);
        }
    }

    /// Opens or creates a lock file. Reading is enough to lock it, so that is what a user gets who
    /// may not write it, or who does not `want_write`.
    pub fn open_to_lock(&self, name: &OsStr, want_write: bool) -> io::Result<LockFile> {
        // NFS locks only files that are open for writing. Elsewhere, that would keep a script that
        // locks itself from being executed.
        let want_write = want_write || self.is_remote();
        let (mut openings, mut refusals) = (0, 0);
        loop {
            // With `fs.protected_regular`, O_CREAT fails on another user's file in /tmp, even for root.
            let opened = match self.open_existing(name, want_write) {
                Err(missing) if missing.kind() == io::ErrorKind::NotFound => self.create_file(name),
                Err(denied)
                    if denied.kind() == io::ErrorKind::PermissionDenied
                        && refusals < MOST_REFUSALS =>
                {
                    refusals += 1;
                    std::thread::sleep(Duration::from_millis(1));
                    continue;
                }
                opened => opened,
            };
            openings += 1;
            match opened {
                Err(raced)
                    if raced.kind() == io::ErrorKind::AlreadyExists && openings < MOST_OPENINGS => {
                }
                opened => {
                    return opened.and_then(|file| regular(file.descriptor.facts).map(|_| file));
                }
            }
        }
    }

    fn open_existing(&self, name: &OsStr, want_write: bool) -> io::Result<LockFile> {
        let mut read_only = Some(Errno::BADF).filter(|_| !want_write);
        let descriptor = Descriptor::open(|| {
            if want_write {
                match self.open_file(name, OFlags::RDWR) {
                    Err(cause @ (Errno::ACCESS | Errno::PERM | Errno::ROFS | Errno::TXTBSY)) => {
                        read_only = Some(cause)
                    }
                    opened => return Ok(opened?),
                }
            }
            Ok(self.open_file(name, OFlags::RDONLY)?)
        })?;
        Ok(LockFile { descriptor, read_only })
    }

    fn open_file(&self, name: &OsStr, access: OFlags) -> rustix::io::Result<OwnedFd> {
        let (directory, path) = self.locate(name);
        let open = |flags| fs::openat(directory, &*path, access | CAUTIOUS | flags, Mode::empty());
        // Sparing the access time spares a journal entry, but only the owner may ask for that.
        open(os::NO_ATIME)
            .or_else(|cause| if cause == Errno::PERM { open(OFlags::empty()) } else { Err(cause) })
    }

    /// Whoever creates the file, and under whatever umask, the next user must be able to lock it.
    fn create_file(&self, name: &OsStr) -> io::Result<LockFile> {
        let (directory, path) = self.locate(name);
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | CAUTIOUS;
        let mut mode = Mode::from_raw_mode(0o644);
        let descriptor = Descriptor::open(|| Ok(fs::openat(directory, &*path, flags, mode)?))?;
        // Some file systems have no owners or modes. The lock works there all the same.
        let for_a_group =
            self.facts.mode.contains(Mode::WGRP) && !self.facts.mode.contains(Mode::WOTH);
        if for_a_group && fchown(&*descriptor, None, Some(self.facts.group)).is_ok() {
            mode |= Mode::WGRP;
        }
        let _ = fs::fchmod(&*descriptor, mode);
        self.give_away(&*descriptor);
        Ok(LockFile { descriptor, read_only: None })
    }

    pub fn open_to_read(&self, name: &OsStr) -> io::Result<(File, FileId)> {
        let file = self.open_file(name, OFlags::RDONLY)?;
        let facts = regular(os::facts_of(file.as_fd())?)?;
        Ok((file.into(), facts.id))
    }

    /// How many hard links `file` has, or `None` if `name` no longer names it.
    pub fn links_of(&self, name: &OsStr, file: &LockFile) -> Option<u64> {
        let (directory, path) = self.locate(name);
        file.links_if(os::facts_at(directory, &path))
    }

    fn locate<'a>(&self, name: &'a OsStr) -> (BorrowedFd<'_>, Cow<'a, Path>) {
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

    pub fn is_remote(&self) -> bool {
        match &self.way_in {
            WayIn::Open(descriptor) => fs::fstatfs(descriptor.as_fd()),
            WayIn::Path(path) => fs::statfs(path),
        }
        .is_ok_and(|file_system| os::is_remote(&file_system, self.facts.id.device))
    }

    /// Whether this is a network file system, the first time that the process meets it.
    pub fn is_newly_seen_remote(&self) -> bool {
        static SEEN: Mutex<Vec<u64>> = Mutex::new(Vec::new());
        let device = self.facts.id.device;
        let is_new =
            |seen: &mut Vec<u64>| (!seen.contains(&device)).then(|| seen.push(device)).is_some();
        without_forks(|| SEEN.lock().is_ok_and(|mut seen| is_new(&mut seen))) && self.is_remote()
    }

    pub fn handle(&self) -> Option<&File> {
        match &self.way_in {
            WayIn::Open(descriptor) => Some(descriptor),
            WayIn::Path(_) => None,
        }
    }

    /// Sets the one-byte mark of the holder of `name`.
    pub fn mark(&self, name: &OsStr, _file: &LockFile) -> Marking {
        os::mark(self.handle(), name)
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

fn regular(facts: Facts) -> io::Result<Facts> {
    if facts.kind == FileType::RegularFile {
        Ok(facts)
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

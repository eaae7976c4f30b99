//! Opening and creating the lock files in a directory.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::fchown;
use std::time::Duration;

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::descriptor::Descriptor;
use super::{Dir, Facts, FileId, LockFile, os};
use crate::sys::{FileSystem, Target};

/// Never follow a symlink, hang on a FIFO, gain a terminal or leak into another program.
const CAUTIOUS: OFlags =
    OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);
const MOST_OPENINGS: u32 = 1000;
/// For how many milliseconds a refusal may be due to another user's creating the file just now.
const MOST_REFUSALS: u32 = 20;

impl Dir {
    /// Opens or creates what is to be locked. Reading is enough for that, so it is what a user gets
    /// who may not write the file, or whose target is not a lock file.
    pub fn open_to_lock(&self, name: &OsStr, target: Target) -> io::Result<LockFile> {
        let file = match target {
            Target::LockFile => self.open_or_create(name, true, || self.create_lock_file(name)),
            Target::OtherFile => {
                // NFS locks only files that are open for writing. Elsewhere, that would keep a
                // script that locks itself from being executed.
                let want_write = self.file_system() == FileSystem::Network;
                self.open_or_create(name, want_write, || self.create_lock_file(name))
            }
            Target::Directory | Target::Device => self.open_existing(name, false),
        }?;
        check_kind(file.descriptor.facts, target)?;
        Ok(file)
    }

    pub fn open_to_read(&self, name: &OsStr, target: Target) -> io::Result<(File, FileId)> {
        let file = self.open_file(name, OFlags::RDONLY)?;
        let facts = os::facts_of(file.as_fd())?;
        check_kind(facts, target)?;
        Ok((file.into(), facts.id))
    }

    /// These are two steps because, with `fs.protected_regular`, `O_CREAT` fails on another user's
    /// file in `/tmp`, even for root.
    pub(super) fn open_or_create(
        &self,
        name: &OsStr,
        want_write: bool,
        create: impl Fn() -> io::Result<LockFile>,
    ) -> io::Result<LockFile> {
        let mut refusals = 0;
        for _ in 0..MOST_OPENINGS {
            match self.open_existing(name, want_write) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => match create() {
                    Err(raced) if raced.kind() == ErrorKind::AlreadyExists => {}
                    created => return created,
                },
                Err(cause)
                    if cause.kind() == ErrorKind::PermissionDenied && refusals < MOST_REFUSALS =>
                {
                    refusals += 1;
                    std::thread::sleep(Duration::from_millis(1));
                }
                opened => return opened,
            }
        }
        Err(Errno::EXIST.into())
    }

    fn open_existing(&self, name: &OsStr, want_write: bool) -> io::Result<LockFile> {
        let open = |access| Descriptor::open(|| Ok(self.open_file(name, access)?));
        let mut read_only = Errno::BADF;
        if want_write {
            let cause = match open(OFlags::RDWR) {
                Ok(descriptor) => return Ok(LockFile { descriptor, read_only: None }),
                Err(cause) => cause,
            };
            match Errno::from_io_error(&cause) {
                Some(why @ (Errno::ACCESS | Errno::PERM | Errno::ROFS | Errno::TXTBSY)) => {
                    read_only = why;
                }
                _ => return Err(cause),
            }
        }
        Ok(LockFile { descriptor: open(OFlags::RDONLY)?, read_only: Some(read_only) })
    }

    pub(super) fn open_file(&self, name: &OsStr, access: OFlags) -> rustix::io::Result<OwnedFd> {
        let (directory, path) = self.locate(name);
        let open = |flags| fs::openat(directory, &*path, access | CAUTIOUS | flags, Mode::empty());
        // Sparing the access time spares a journal entry, but only the owner may ask for that.
        match open(os::NO_ATIME) {
            Err(Errno::PERM) => open(OFlags::empty()),
            opened => opened,
        }
    }

    fn create_lock_file(&self, name: &OsStr) -> io::Result<LockFile> {
        self.create_file(name, self.new_lock_file())
    }

    /// The owner, group and mode of a new lock file. Whoever creates it, and under whatever umask,
    /// the next user must be able to lock it.
    pub(super) fn new_lock_file(&self) -> Facts {
        Facts {
            mode: Mode::from_raw_mode(if self.is_a_groups() { 0o664 } else { 0o644 }),
            ..self.facts
        }
    }

    /// Creates a file with `model`'s mode, its group if that may write, and for root its owner.
    pub(super) fn create_file(&self, name: &OsStr, model: Facts) -> io::Result<LockFile> {
        let (directory, path) = self.locate(name);
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | CAUTIOUS;
        let for_others = if model.mode.contains(Mode::ROTH) { 0o644 } else { 0o600 };
        let without_group = model.mode & Mode::from_raw_mode(for_others);
        let descriptor =
            Descriptor::open(|| Ok(fs::openat(directory, &*path, flags, without_group)?))?;
        // Some file systems have no owners or modes. The lock works there all the same.
        let has_group =
            model.mode != without_group && fchown(&*descriptor, None, Some(model.group)).is_ok();
        let _ = fs::fchmod(&*descriptor, if has_group { model.mode } else { without_group });
        if rustix::process::geteuid().is_root() {
            let _ = fchown(&*descriptor, Some(model.owner), None);
        }
        Ok(LockFile { descriptor, read_only: None })
    }
}

pub(super) fn check_kind(facts: Facts, target: Target) -> io::Result<()> {
    match (facts.kind, target) {
        (FileType::Directory, Target::Directory) => Ok(()),
        (_, Target::Directory) => Err(Errno::NOTDIR.into()),
        (FileType::CharacterDevice | FileType::BlockDevice, Target::Device) => Ok(()),
        (FileType::RegularFile, _) => Ok(()),
        _ => Err(io::Error::other("not a regular file")),
    }
}

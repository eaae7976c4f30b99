//! A store's directory: opening and creating the lock files in it.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf, Prefix};
use std::thread::sleep;
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_REPARSE_POINT, FILE_FLAG_OPEN_REPARSE_POINT, FILE_SHARE_READ, FILE_SHARE_WRITE,
};

use super::{FileId, LockFile, default_store, has_code, mark};
use crate::sys::{FileSystem, Marking, Marks, Presence, Probe, Side, Target};

/// How long a virus scanner or a backup program may keep a file to itself.
const SCANNING_TIME: Duration = Duration::from_secs(2);

pub struct Dir(PathBuf);

impl Dir {
    pub fn open(path: &Path) -> io::Result<Self> {
        if !path.metadata()?.is_dir() {
            return Err(ErrorKind::NotADirectory.into());
        }
        // Any account could have put it there, to send our files somewhere that it may not write.
        if default_store::is(path) && path.is_symlink() {
            return Err(io::Error::other("the default store must not be a link"));
        }
        Ok(Self(path.to_owned()))
    }

    pub fn create(path: &Path) -> io::Result<Self> {
        if default_store::is(path) {
            default_store::create()?;
        } else {
            std::fs::create_dir_all(path)?;
        }
        Self::open(path)
    }

    /// It inherits its rights.
    pub fn create_store(path: &Path, _mode: Option<u32>) -> io::Result<Self> {
        Self::create(path)
    }

    /// Whoever may read a default store's files may write them, and any other has chosen rights.
    pub fn admits_others(&self) -> bool {
        false
    }

    pub fn is_sticky(&self) -> bool {
        false
    }

    /// A file has its directory's rights, whoever made it.
    pub fn may_replace_files(&self) -> bool {
        false
    }

    /// A share's locks are its server's.
    pub fn locks_may_stay_local(&self) -> bool {
        false
    }

    /// A directory with an open file in it cannot be moved.
    pub fn has_left(&self, _path: &Path) -> bool {
        false
    }

    /// Opens or creates a lock file. Reading is enough to lock it, so that is what a user gets who
    /// may not write it, or whose target is not a lock file.
    pub fn open_to_lock(&self, name: &OsStr, target: Target) -> io::Result<LockFile> {
        let path = self.0.join(name);
        let mut options = File::options();
        // Without delete sharing, nobody can remove or replace the file and then lock a new one.
        options.read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE);
        let write = target == Target::LockFile || !path.exists();
        let refusal = match open(&path, options.clone().write(write).create(write)) {
            Err(refusal) if write && may_spare_readers(&refusal) => refusal,
            opened => return opened.map(|file| LockFile { file, read_only: None }),
        };
        match open(&path, &mut options) {
            Err(missing) if missing.kind() == ErrorKind::NotFound => Err(refusal),
            opened => opened.map(|file| LockFile { file, read_only: refusal.raw_os_error() }),
        }
    }

    pub fn open_side_to_read(&self, side: &Side) -> io::Result<File> {
        open(&self.0.join(side.name), File::options().read(true))
    }

    pub fn open_side_to_write(&self, side: &Side) -> io::Result<LockFile> {
        let path = self.0.join(side.name);
        let file = open(&path, File::options().read(true).write(true).create(true))?;
        let file = LockFile { file, read_only: None };
        if file.links_at(&path) > Some(1) {
            return Err(io::Error::other("it has several hard links: delete it"));
        }
        Ok(file)
    }

    pub fn presence_of(&self, side: &Side) -> Presence {
        match self.0.join(side.name).symlink_metadata() {
            Err(missing) if missing.kind() == ErrorKind::NotFound => Presence::Absent,
            _ => Presence::Present,
        }
    }

    pub fn open_to_read(&self, name: &OsStr, _target: Target) -> io::Result<(File, FileId)> {
        Ok((open(&self.0.join(name), File::options().read(true))?, FileId))
    }

    /// How many hard links `file` has, or `None` if it is out of reach.
    pub fn links_of(&self, name: &OsStr, file: &LockFile) -> Option<u64> {
        file.links_at(name.as_ref())
    }

    /// Always `None`: a file's owner says nothing here of who can hold its lock.
    pub fn stranger_owning(&self, _file: &LockFile) -> Option<String> {
        None
    }

    /// A directory with an open file in it cannot be deleted.
    pub fn is_deleted(&self) -> bool {
        false
    }

    pub fn file_system(&self) -> FileSystem {
        // The final path sees through mapped drives and links.
        if is_on_a_share(&self.0) || self.0.canonicalize().is_ok_and(|path| is_on_a_share(&path)) {
            FileSystem::Network
        } else {
            FileSystem::Local
        }
    }

    pub fn wide_marks(&self) -> Marks {
        Marks::wide_ones_of(None)
    }

    /// Sets the one-byte mark of a holder of `file`.
    pub fn mark(&self, _name: &OsStr, file: &LockFile, shared: bool) -> Marking {
        mark::mark(&file.file, shared)
    }

    /// Widens the mark to two bytes, which says that the record is the holder's.
    pub fn widen_mark(&self, _name: &OsStr, file: &LockFile) {
        mark::widen_mark(&file.file);
    }

    pub fn unmark(&self, _name: &OsStr, file: &LockFile) {
        mark::unmark(&file.file);
    }

    /// Looks for a holder of `file`. One that is held cannot be missing.
    pub fn probe(&self, _name: &OsStr, file: Option<&File>) -> Probe {
        file.map_or(Probe::Free, mark::probe)
    }

    // The directory is not kept open, so there is nothing to lock, sync, verify, close or share.

    pub fn handle(&self) -> Option<&File> {
        None
    }

    pub fn keep_from_cleaners(&self, _keep: bool) {}

    pub fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    pub fn verify(&mut self) -> bool {
        true
    }

    pub fn close(&mut self) {}

    pub fn share_with_children(&mut self) {}
}

/// Opens a regular file, never through a link. `std` makes the handle one that is not inherited.
fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.custom_flags(FILE_FLAG_OPEN_REPARSE_POINT);
    let start = Instant::now();
    let file = loop {
        match options.open(path) {
            Err(cause) if is_in_use(&cause) && start.elapsed() < SCANNING_TIME => {
                sleep(Duration::from_millis(10));
            }
            opened => break opened?,
        }
    };
    if file.metadata()?.file_attributes() & FILE_ATTRIBUTE_REPARSE_POINT == 0 {
        Ok(file)
    } else {
        Err(io::Error::other("it is a reparse point, not a regular file"))
    }
}

fn is_on_a_share(path: &Path) -> bool {
    let Some(Component::Prefix(prefix)) = path.components().next() else { return false };
    matches!(prefix.kind(), Prefix::UNC(..) | Prefix::VerbatimUNC(..))
}

fn is_in_use(refusal: &io::Error) -> bool {
    has_code(refusal, ERROR_SHARING_VIOLATION)
}

/// Whether what refused a writer might let a reader in.
fn may_spare_readers(refusal: &io::Error) -> bool {
    matches!(refusal.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
        || is_in_use(refusal)
}

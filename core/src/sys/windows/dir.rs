//! A store's directory: opening and creating the lock files in it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_REPARSE_POINT, FILE_FLAG_OPEN_REPARSE_POINT, FILE_SHARE_READ, FILE_SHARE_WRITE,
};

use super::{FileId, LockFile, default_store, has_code, mark};
use crate::sys::{Marking, Probe};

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

    /// Opens or creates a lock file. Reading is enough to lock it, so that is what a user gets who
    /// may not write it, or who does not `want_write`.
    pub fn open_to_lock(&self, name: &OsStr, want_write: bool) -> io::Result<LockFile> {
        let path = self.0.join(name);
        let mut options = File::options();
        // Without delete sharing, nobody can remove or replace the file and then lock a new one.
        options.read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE);
        let write = want_write || !path.exists();
        let refusal = match open(&path, options.clone().write(write).create(write)) {
            Err(refusal) if write && may_spare_readers(&refusal) => refusal,
            opened => return opened.map(|file| LockFile { file, read_only: None }),
        };
        match open(&path, &mut options) {
            Err(missing) if missing.kind() == ErrorKind::NotFound => Err(refusal),
            opened => opened.map(|file| LockFile { file, read_only: refusal.raw_os_error() }),
        }
    }

    pub fn open_to_read(&self, name: &OsStr) -> io::Result<(File, FileId)> {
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

    pub fn is_remote(&self) -> bool {
        // The final path sees through mapped drives and links.
        is_on_a_share(&self.0) || self.0.canonicalize().is_ok_and(|path| is_on_a_share(&path))
    }

    /// Whether this is on a network share, the first time that the process meets it.
    pub fn is_newly_seen_remote(&self) -> bool {
        static SEEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
        SEEN.lock().is_ok_and(|mut seen| seen.insert(self.0.clone())) && self.is_remote()
    }

    /// Sets the one-byte mark of the holder of `file`.
    pub fn mark(&self, _name: &OsStr, file: &LockFile) -> Marking {
        mark::mark(&file.file)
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

    // The directory is not kept open, so there is nothing to verify, close or share.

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

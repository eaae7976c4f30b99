//! An open lock file.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, GetFileInformationByHandle,
};

use super::byte::Byte;
use super::check;

pub struct LockFile {
    pub(super) file: File,
    /// The code of the error that kept it from being opened for writing.
    pub(super) read_only: Option<i32>,
}

impl LockFile {
    pub fn try_lock(&self, shared: bool) -> io::Result<bool> {
        if shared {
            Byte::LOCK.try_lock_shared(&self.file)
        } else {
            Byte::LOCK.try_lock(&self.file)
        }
    }

    pub fn unlock(&self) {
        Byte::LOCK.unlock(&self.file);
    }

    /// How many hard links the file has, or `None` if it is out of reach. It is open without delete
    /// sharing, so it cannot have left its path.
    pub fn links_at(&self, _path: &Path) -> Option<u64> {
        let mut facts = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the handle is open, and `facts` outlives the call.
        check(unsafe { GetFileInformationByHandle(self.file.as_raw_handle(), &mut facts) }).ok()?;
        Some(facts.nNumberOfLinks.into())
    }

    pub fn readable(&self) -> &File {
        &self.file
    }

    pub fn writable(&self) -> io::Result<&File> {
        self.read_only.map_or(Ok(&self.file), |code| Err(io::Error::from_raw_os_error(code)))
    }

    /// Always true: no daemoniser here closes handles that are not its own.
    pub fn verify(&mut self) -> bool {
        true
    }

    /// Does nothing: a lock here belongs to one process.
    pub fn share_with_children(&mut self) {}
}

//! The three bytes of a lock file that get locked.
//!
//! Windows refuses to read a range that somebody else has locked, so locking the whole file, as
//! `std` and `fs2` do, would hide the record. These bytes lie far beyond the end of it.
//!
//! The offsets are file format.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::{check, has_code};

#[derive(Clone, Copy)]
pub struct Byte(u32);

impl Byte {
    /// The lock itself.
    pub const LOCK: Self = Self(1 << 30);
    /// The first byte of the mark: there is a holder.
    pub const NARROW: Self = Self(Self::LOCK.0 + 1);
    /// The second: the record is the holder's.
    pub const WIDE: Self = Self(Self::LOCK.0 + 2);

    pub fn try_lock(self, file: &File) -> io::Result<bool> {
        self.request(file, LOCKFILE_EXCLUSIVE_LOCK)
    }

    pub fn try_lock_shared(self, file: &File) -> io::Result<bool> {
        self.request(file, 0)
    }

    /// This fails only for a byte that is not ours, or that closing the file will free.
    pub fn unlock(self, file: &File) {
        // SAFETY: the handle is open.
        unsafe { UnlockFile(file.as_raw_handle(), self.0, 0, 1, 0) };
    }

    fn request(self, file: &File, kind: u32) -> io::Result<bool> {
        let mut start = OVERLAPPED::default();
        start.Anonymous.Anonymous.Offset = self.0;
        let flags = kind | LOCKFILE_FAIL_IMMEDIATELY;
        // SAFETY: the handle is open and synchronous, so `start` is not used after the call.
        match check(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut start) }) {
            Err(busy) if has_code(&busy, ERROR_LOCK_VIOLATION) => Ok(false),
            locked => locked.map(|()| true),
        }
    }
}

//! macOS and the BSDs. They have no marks, and need none for monitoring: `flock` and `fcntl` locks
//! are one kind there, so `F_GETLK` on the file sees any holder.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, OFlags, StatFs};

use super::Facts;
use crate::sys::{FileSystem, Marking, Probe};

pub const NO_ATIME: OFlags = OFlags::empty();

pub(super) fn facts_of(file: BorrowedFd) -> io::Result<Facts> {
    Ok(fs::fstat(file)?.into())
}

pub(super) fn facts_at(directory: BorrowedFd, path: &Path) -> io::Result<Facts> {
    Ok(fs::statat(directory, path, AtFlags::SYMLINK_NOFOLLOW)?.into())
}

pub fn file_system(found: &StatFs, _device: u64) -> FileSystem {
    let kind = found.f_fstypename.map(|letter| letter as u8);
    match CStr::from_bytes_until_nul(&kind).unwrap_or_default().to_string_lossy() {
        kind if ["nfs", "smbfs", "afpfs", "webdav"].contains(&&*kind) => FileSystem::Network,
        kind if kind.contains("fuse") => FileSystem::Doubtful(kind.into()),
        _ => FileSystem::Local,
    }
}

/// Whether locks on a shared mount are known to reach its server. Here that cannot be told.
pub fn has_server_locks(_device: u64) -> bool {
    false
}

/// It cannot be told here, so a process counts as alive until it has been waited for.
pub fn is_zombie(_pid: rustix::process::Pid) -> bool {
    false
}

pub fn mark(_directory: Option<&File>, _name: &OsStr, _shared: bool) -> Marking {
    Marking::Unsupported
}

pub fn widen_mark(_directory: Option<&File>, _name: &OsStr) {}

pub fn unmark(_directory: Option<&File>, _name: &OsStr) {}

pub fn probe(_directory: Option<&File>, _name: &OsStr, file: Option<&File>) -> Probe {
    let Some(file) = file else { return Probe::Free };
    // SAFETY: all zeros is a valid `flock`, and means the whole file.
    let mut range: libc::flock = unsafe { std::mem::zeroed() };
    range.l_type = libc::F_WRLCK;
    // SAFETY: the command takes a pointer to a `flock`, which outlives the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &mut range) } {
        0 if range.l_type == libc::F_UNLCK => Probe::Free,
        0 => Probe::Locked,
        _ => Probe::Hidden,
    }
}

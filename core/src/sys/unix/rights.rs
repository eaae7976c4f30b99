//! Who owns a path, and whether it can be written.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{self, Access, AtFlags, CWD, StatVfsMountFlags};
use rustix::io::Errno;

/// The owner of a regular file that has no other name. Anyone may have made a link.
pub fn owner_of(file: &Metadata) -> Option<u32> {
    (file.is_file() && file.nlink() == 1).then(|| file.uid())
}

pub fn check_writable(path: &Path) -> io::Result<()> {
    Ok(fs::accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS)?)
}

/// Why nobody can write in a directory.
pub fn fault_of_directory(directory: &Path) -> Option<&'static str> {
    let found = fs::statvfs(directory).ok()?;
    if found.f_flag.contains(StatVfsMountFlags::RDONLY) {
        Some("its file system is read-only")
    } else if found.f_blocks > 0 && found.f_bavail == 0 {
        Some("its file system is full")
    } else if found.f_files > 0 && found.f_ffree == 0 {
        Some("its file system has no inodes left")
    } else {
        fault_of_rights(directory, &directory.metadata().ok()?)
    }
}

/// Likewise, why no record can be written to a lock file.
pub fn fault_of_file(file: &Path) -> Option<&'static str> {
    let found = file.symlink_metadata().ok().filter(Metadata::is_file)?;
    if found.nlink() > 1 {
        Some("it has several hard links")
    } else {
        fault_of_rights(file, &found)
    }
}

/// No mode holds root back.
fn fault_of_rights(path: &Path, found: &Metadata) -> Option<&'static str> {
    if fs::accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS) == Err(Errno::PERM) {
        Some("it is immutable")
    } else if found.mode() & 0o222 == 0 && found.uid() != 0 {
        Some("its mode lets nobody write it")
    } else {
        None
    }
}

//! What only Linux has.

mod file_system;
mod mark;
mod processes;
mod queue;
mod table;
mod watch;

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, StatxFlags};
use rustix::io::Errno;

pub use self::file_system::{file_system, has_server_locks, is_beneath_temporary};
pub use self::mark::{Marks, is_passing, mark, probe, unmark, widen_mark};
pub use self::processes::{
    ancestors, has_other_threads, is_main_thread, is_zombie, processes_holding,
};
pub use self::table::LockTable;
pub use self::watch::Watch;
use super::{Facts, FileId};

pub const NO_ATIME: OFlags = OFlags::NOATIME;

pub(super) fn facts_of(file: BorrowedFd) -> io::Result<Facts> {
    facts(file, Path::new(""), AtFlags::EMPTY_PATH)
}

pub(super) fn facts_at(directory: BorrowedFd, path: &Path) -> io::Result<Facts> {
    facts(directory, path, AtFlags::SYMLINK_NOFOLLOW)
}

/// Once a file's times have been asked for, the next write must give it new ones, which costs a
/// journal entry. `statx` can leave them out of the question.
fn facts(directory: BorrowedFd, path: &Path, flags: AtFlags) -> io::Result<Facts> {
    let times = StatxFlags::ATIME | StatxFlags::MTIME | StatxFlags::CTIME;
    let wanted = StatxFlags::BASIC_STATS - times - StatxFlags::SIZE - StatxFlags::BLOCKS;
    let found = match fs::statx(directory, path, flags, wanted) {
        Err(Errno::NOSYS) => return Ok(fs::statat(directory, path, flags)?.into()),
        found => found?,
    };
    Ok(Facts {
        id: FileId {
            device: fs::makedev(found.stx_dev_major, found.stx_dev_minor),
            inode: found.stx_ino,
        },
        kind: FileType::from_raw_mode(found.stx_mode.into()),
        mode: Mode::from_raw_mode(found.stx_mode.into()),
        owner: found.stx_uid,
        group: found.stx_gid,
        links: found.stx_nlink.into(),
    })
}

//! What only Linux has.

mod mark;
mod table;
mod watch;

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, StatFs, StatxFlags};
use rustix::io::Errno;

pub use self::mark::{mark, probe, unmark, widen_mark};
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

pub fn is_remote(file_system: &StatFs, device: u64) -> bool {
    const FUSE: u32 = 0x6573_5546;
    const REMOTE: [u32; 10] = [
        0x0000_6969, // NFS
        0x0000_517b, // SMB
        0xff53_4d42, // CIFS
        0xfe53_4d42, // SMB2
        0x00c3_6400, // Ceph
        0x0102_1997, // 9P
        0x5346_414f, // OpenAFS
        0x6b41_4653, // kAFS
        0x7375_7245, // Coda
        0x0bd0_0bd0, // Lustre
    ];
    match file_system.f_type as u32 {
        FUSE => is_remote_fuse(device),
        kind => REMOTE.contains(&kind),
    }
}

/// Every FUSE file system has the same magic number. The mount table tells them apart.
fn is_remote_fuse(device: u64) -> bool {
    const REMOTE: [&str; 8] =
        ["sshfs", "glusterfs", "ceph-fuse", "s3fs", "gcsfuse", "rclone", "juicefs", "mfs"];
    let device = format!("{}:{}", fs::major(device), fs::minor(device));
    let mounts = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    String::from_utf8_lossy(&mounts)
        .lines()
        .filter(|mount| mount.split(' ').nth(2) == Some(&device))
        .filter_map(|mount| mount.split_once(" - fuse.")?.1.split(' ').next())
        .any(|kind| REMOTE.contains(&kind))
}

/// Whether the C library tells an exit handler the exit code.
pub const SEES_EXIT_CODE: bool = cfg!(target_env = "gnu");

#[cfg(not(target_env = "gnu"))]
pub(super) use super::register_plain_exit_hook as register_exit_hook;

#[cfg(target_env = "gnu")]
pub(super) fn register_exit_hook() {
    use libc::{c_int, c_void};

    unsafe extern "C" {
        fn on_exit(hook: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn hook(code: c_int, _: *mut c_void) {
        super::run_exit_hook(crate::sys::Exit::With(code.into()));
    }
    // SAFETY: `hook` does not unwind. It must outlive `dlclose`, so the shared libraries that
    // hold this crate are linked with `-z nodelete`.
    unsafe { on_exit(hook, std::ptr::null_mut()) };
}

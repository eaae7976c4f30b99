//! Unix: `flock` on the file.

#[cfg(not(target_os = "linux"))]
mod bsd;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod connection;
mod descriptor;
mod dir;
#[cfg(target_os = "linux")]
mod linux;
mod lock_file;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use rustix::fs::{FileType, Mode, Stat};

#[cfg(not(target_os = "linux"))]
use self::bsd as os;
#[cfg(any(feature = "mysql", feature = "postgres"))]
pub use self::connection::{Children, Socket, between_forks, spawn_without_signals};
pub use self::descriptor::{forks, generation, without_forks};
pub use self::dir::Dir;
#[cfg(target_os = "linux")]
use self::linux as os;
pub use self::lock_file::LockFile;
pub use self::os::{LockTable, SEES_EXIT_CODE, Watch};
use super::Exit;

/// Tells one file from every other on this host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
}

/// The part of `stat` that matters here.
#[derive(Clone, Copy)]
struct Facts {
    id: FileId,
    kind: FileType,
    mode: Mode,
    owner: u32,
    group: u32,
    links: u64,
}

impl From<Stat> for Facts {
    fn from(stat: Stat) -> Self {
        Self {
            id: FileId { device: stat.st_dev as _, inode: stat.st_ino as _ },
            kind: FileType::from_raw_mode(stat.st_mode),
            mode: Mode::from_raw_mode(stat.st_mode),
            owner: stat.st_uid,
            group: stat.st_gid,
            links: stat.st_nlink as _,
        }
    }
}

/// Not `TMPDIR`: cron and a login shell disagree about it, which would split one lock in two.
pub fn default_store() -> PathBuf {
    "/tmp".into()
}

pub fn host_name() -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(|| rustix::system::uname().nodename().to_string_lossy().into_owned())
}

pub fn read_from_start(file: &File, buffer: &mut [u8]) -> io::Result<usize> {
    file.read_at(buffer, 0)
}

pub fn write_from_start(file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, 0)
}

static EXIT_HOOK: OnceLock<fn(Exit)> = OnceLock::new();

/// Has `exit()` call `hook` with the exit code, or without it where [`SEES_EXIT_CODE`] is false.
pub fn at_exit(hook: fn(Exit)) {
    if EXIT_HOOK.set(hook).is_ok() {
        os::register_exit_hook();
    }
}

fn run_exit_hook(exit: Exit) {
    // A panic must not unwind into C.
    let _ = std::panic::catch_unwind(|| EXIT_HOOK.get().map(|hook| hook(exit)));
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn register_plain_exit_hook() {
    extern "C" fn hook() {
        run_exit_hook(Exit::Hidden);
    }
    // SAFETY: `hook` takes nothing and does not unwind.
    unsafe { libc::atexit(hook) };
}

//! Unix: `flock` on the file.

mod account;
#[cfg(not(target_os = "linux"))]
mod bsd;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod children;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod connection;
mod descriptor;
mod descriptor_table;
mod dir;
mod exit;
mod facts;
mod fork;
#[cfg(target_os = "linux")]
mod linux;
mod lock_file;
mod open;
mod rights;
mod side;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

pub use self::account::{Account, Group, has_group, own_uid};
#[cfg(not(target_os = "linux"))]
use self::bsd as os;
#[cfg(any(feature = "mysql", feature = "postgres"))]
pub use self::children::{Children, before_each_fork};
#[cfg(any(feature = "mysql", feature = "postgres"))]
pub use self::connection::{Socket, pid_space, spawn_without_signals};
pub use self::dir::Dir;
pub use self::exit::{Exit, SEES_EXIT_CODE, at_exit};
use self::facts::Facts;
pub use self::facts::FileId;
pub use self::fork::{forks, generation, without_forks};
#[cfg(target_os = "linux")]
use self::linux as os;
#[cfg(target_os = "linux")]
pub use self::linux::{
    LockTable, Marks, Watch, ancestors, has_other_threads, is_beneath_temporary, is_main_thread,
    is_passing, processes_holding,
};
pub use self::lock_file::LockFile;
pub use self::rights::{check_writable, fault_of_directory, fault_of_file, owner_of};

pub const HOST_STORE_FILE: Option<&str> = Some("/etc/joblock/store");

/// This host, as records name it.
pub fn host_name() -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    let ask = || rustix::system::uname().nodename().to_string_lossy().into_owned();
    without_forks(|| NAME.get_or_init(ask))
}

/// Whether a process with this id can be seen from here, and has not ended.
pub fn is_alive(pid: u32) -> bool {
    let pid = pid.try_into().ok().and_then(rustix::process::Pid::from_raw);
    pid.is_some_and(|pid| {
        rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH)
            && !os::is_zombie(pid)
    })
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// One write keeps a line whole, and takes no lock that a forked child could find held. A closed
/// stream must not stop the work.
pub fn write_to_stderr(line: &[u8]) {
    let _ = rustix::io::write(io::stderr(), line);
}

/// The user, for when the environment names none.
pub fn user() -> String {
    match rustix::process::geteuid().as_raw() {
        0 => "root".into(),
        uid => format!("uid {uid}"),
    }
}

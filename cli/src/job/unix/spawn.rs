//! Starting the job. It needs its signals and descriptors prepared, which rules out `posix_spawn`.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::process::{Pid, Signal};

use super::signals::Signals;
use crate::job::{Job, StartError};

/// Shell scripts use the low descriptors as they please: `exec 3>log` would close the lock.
const FIRST_INHERITED_DESCRIPTOR: i32 = 60;

pub fn out_of_the_way(descriptors: Vec<OwnedFd>) -> Vec<OwnedFd> {
    let moved = |low| fcntl_dupfd_cloexec(&low, FIRST_INHERITED_DESCRIPTOR).unwrap_or(low);
    descriptors.into_iter().map(moved).collect()
}

/// On Linux, the job is sent `at_our_death` if it outlives this process.
pub fn spawn(
    job: Job,
    descriptors: &[OwnedFd],
    signals: &Signals,
    at_our_death: Option<Signal>,
) -> Result<Pid, StartError> {
    let start = |mut command: Command| {
        job.prepare(&mut command)?;
        let inherited = if job.inherits_lock { descriptors } else { &[] };
        let inherited: Vec<_> = inherited.iter().map(AsRawFd::as_raw_fd).collect();
        let restore_signals = signals.restorer();
        let prepare = move || {
            for &number in &inherited {
                // SAFETY: `descriptors` outlives the spawn.
                fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::empty())?;
            }
            set_death_signal(at_our_death);
            restore_signals();
            Ok(())
        };
        // SAFETY: `prepare` only makes system calls.
        unsafe { command.pre_exec(prepare) }.spawn()
    };

    let started = match start(directly(job.words)) {
        Err(cause) if cause.raw_os_error() == Some(libc::ENOEXEC) => start(by_the_shell(job.words)),
        started => started,
    };
    match started {
        Ok(child) => Ok(Pid::from_child(&child)),
        Err(cause) if is_a_shortage(&cause) => Err(StartError::Setup(cause)),
        Err(cause) => Err(StartError::Program(cause)),
    }
}

fn directly(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// For a script with no `#!` line. Other C libraries do this by themselves, but musl does not.
fn by_the_shell(words: &[OsString]) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"exec "$0" "$@""#]).args(words);
    shell
}

fn is_a_shortage(cause: &io::Error) -> bool {
    matches!(cause.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::EAGAIN | libc::ENOMEM))
}

#[cfg(target_os = "linux")]
fn set_death_signal(signal: Option<Signal>) {
    if signal.is_some() {
        let _ = rustix::process::set_parent_process_death_signal(signal);
    }
}

#[cfg(not(target_os = "linux"))]
fn set_death_signal(_: Option<Signal>) {}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_shell_finds_and_runs_a_script_with_no_first_line() {
        let directory = tempfile::tempdir().unwrap();
        let script = directory.path().join("a script");
        std::fs::write(&script, r#"printf '[%s]' "$@""#).unwrap();
        std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
        let words = ["a script", "a b", "", "$HOME"].map(OsString::from);
        let output = by_the_shell(&words).env("PATH", directory.path()).output().unwrap();
        assert_eq!(output.stdout, b"[a b][][$HOME]");
    }
}

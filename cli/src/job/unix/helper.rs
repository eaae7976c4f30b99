//! Helpers: forked copies of this process that do one small thing beside the job.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::panic::{self, AssertUnwindSafe};

use rustix::io::fcntl_getfd;
use rustix::process::Pid;
use rustix::stdio;

/// Runs `work` in a new process, which exits with its answer. It starts with our signals blocked.
///
/// `work` must not print a message or use the lock: the threads behind those are not copied.
pub fn fork(name: &CStr, work: impl FnOnce() -> i32) -> io::Result<Pid> {
    // SAFETY: the child shares no mutex with another thread but the allocator's, which `fork`
    // leaves usable, and it never returns from here.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            set_name(name);
            let code = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or(crate::OWN_ERROR);
            // SAFETY: it ends the process, and leaves the exit handlers to the wrapper.
            unsafe { libc::_exit(code) }
        }
        pid => Ok(Pid::from_raw(pid).expect("a child's pid is positive")),
    }
}

/// So that `ps` explains the helper, and `killall joblock` does not take it with the wrapper.
#[cfg(target_os = "linux")]
fn set_name(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

#[cfg(not(target_os = "linux"))]
fn set_name(_: &CStr) {}

/// For a helper, whose copy of a pipe would hide the pipe's end from the other side.
pub fn close_all_but(kept: &[RawFd]) {
    // Our own descriptors were the lowest that were free.
    let highest = kept.iter().max().unwrap_or(&0) + 64;
    for number in (0..highest).filter(|number| !kept.contains(number)) {
        // SAFETY: the owners are in the wrapper's frames, to which a helper never returns.
        unsafe { libc::close(number) };
    }
}

/// Keeps our own pipes from taking the number of a closed standard stream, and so receiving what is
/// printed. The job still finds the stream closed.
pub(super) fn plug_standard_streams() {
    for stream in [stdio::stdin(), stdio::stdout(), stdio::stderr()] {
        if fcntl_getfd(stream).is_err()
            && let Ok(null) = File::options().write(true).open("/dev/null")
            && null.as_raw_fd() == stream.as_raw_fd()
        {
            let _ = null.into_raw_fd();
        }
    }
}

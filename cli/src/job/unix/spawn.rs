//! Starting the job.
//!
//! It needs its signals and descriptors prepared, which rules out `posix_spawn`; and `fork` copies
//! page tables only to throw them away, which is a fifth of the cost of `joblock run`. So on Linux
//! the child borrows our memory until its `exec`, as `posix_spawn`'s does.

use std::io;
use std::process::Command;

use rustix::process::Pid;

/// Starts `command` as `execvp` would, after calling `prepare` in the child.
///
/// # Safety
///
/// `prepare` makes only async-signal-safe calls, changes no memory, and resets our signal handlers
/// before it unblocks their signals.
#[cfg(target_os = "linux")]
pub unsafe fn spawn(
    command: &mut Command,
    prepare: impl Fn() -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<Pid> {
    use std::ffi::{CString, OsStr, c_char, c_int, c_void};
    use std::os::unix::ffi::OsStrExt;

    fn pointers(strings: &[CString]) -> Vec<*const c_char> {
        strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
    }
    extern "C" fn child(body: *mut c_void) -> c_int {
        // SAFETY: it is the pointer given to `clone` below, and the parent is asleep.
        unsafe { (*body.cast::<&mut dyn FnMut()>())() };
        127
    }

    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<_> =
        words.map(|word| CString::new(word.as_bytes())).collect::<Result<_, _>>()?;
    let setting = |name: &OsStr, value: &OsStr| {
        CString::new([name.as_bytes(), b"=", value.as_bytes()].concat())
    };
    let inherited =
        std::env::vars_os().filter(|(name, _)| command.get_envs().all(|(own, _)| own != name));
    let own = command.get_envs().filter_map(|(name, value)| Some(setting(name, value?)));
    let settings: Vec<_> = inherited
        .map(|(name, value)| setting(&name, &value))
        .chain(own)
        .collect::<Result<_, _>>()?;
    let (arguments, environment) = (pointers(&words), pointers(&settings));

    let mut failure = None;
    let mut body: &mut dyn FnMut() = &mut || {
        failure = Some(prepare().err().unwrap_or_else(|| {
            // SAFETY: both lists end in NULL. It returns only if it fails.
            unsafe { libc::execvpe(arguments[0], arguments.as_ptr(), environment.as_ptr()) };
            io::Error::last_os_error()
        }));
    };
    // For a script with no `#!` line, `execvpe` copies the list of arguments onto the stack.
    let mut stack = Vec::<u128>::with_capacity(4096 + arguments.len());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: we sleep until the child has called `exec` or exited, so all that it uses is alive.
    let pid = unsafe { libc::clone(child, top.cast(), flags, (&raw mut body).cast()) };
    let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
    match failure {
        None => Ok(pid),
        Some(cause) => {
            let _ = rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::empty());
            Err(cause)
        }
    }
}

/// Starts `command` as `execvp` would, after calling `prepare` in the child.
///
/// # Safety
///
/// `prepare` makes only async-signal-safe calls.
#[cfg(not(target_os = "linux"))]
pub unsafe fn spawn(
    command: &mut Command,
    prepare: impl Fn() -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<Pid> {
    // SAFETY: the caller's promise.
    let child =
        unsafe { std::os::unix::process::CommandExt::pre_exec(command, prepare) }.spawn()?;
    Ok(Pid::from_child(&child))
}

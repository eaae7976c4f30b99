//! Learning that the process is exiting, and where possible with what code.

use std::sync::OnceLock;

/// Whether the C library tells an exit handler the exit code.
pub const SEES_EXIT_CODE: bool = cfg!(all(target_os = "linux", target_env = "gnu"));

static HOOK: OnceLock<fn(Exit)> = OnceLock::new();

/// What the hook that was given to [`at_exit`] is told. It runs once, with every thread alive.
#[derive(Clone, Copy)]
pub struct Exit(Option<i64>);

impl Exit {
    pub fn code(self) -> Option<i64> {
        self.0
    }

    /// Whether it was a signal handler that called `exit()`.
    pub fn is_from_signal_handler(self) -> bool {
        has_signal_frame()
    }

    /// Whether a mutex that another thread holds will ever be released.
    pub fn may_wait(self) -> bool {
        true
    }

    /// Whether now is the time to write a record, given whether that needs another thread.
    pub fn is_time_to_record(self, _needs_thread: bool) -> bool {
        true
    }
}

/// Has `exit()` call `hook`.
pub fn at_exit(hook: fn(Exit)) {
    if HOOK.set(hook).is_ok() {
        register();
    }
}

fn run_hook(exit: Exit) {
    if let Some(hook) = HOOK.get() {
        // A panic must not unwind into C.
        let _ = std::panic::catch_unwind(|| hook(exit));
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn register() {
    use libc::{c_int, c_void};

    unsafe extern "C" {
        fn on_exit(hook: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn hook(code: c_int, _: *mut c_void) {
        run_hook(Exit(Some(code.into())));
    }
    // SAFETY: `hook` does not unwind. It must outlive `dlclose`, so the shared libraries that
    // hold this crate are linked with `-z nodelete`.
    unsafe { on_exit(hook, std::ptr::null_mut()) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn register() {
    extern "C" fn hook() {
        run_hook(Exit(None));
    }
    // SAFETY: `hook` takes nothing and does not unwind.
    unsafe { libc::atexit(hook) };
}

/// Walks this thread's stack. The signal mask would not tell: `signal()` may leave it as it was.
#[cfg(all(target_os = "linux", target_env = "gnu", not(target_arch = "arm")))]
fn has_signal_frame() -> bool {
    use libc::{c_int, c_void};

    const GO_ON: c_int = 0;
    type Visit = extern "C" fn(frame: *mut c_void, found: &mut bool) -> c_int;
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: Visit, found: &mut bool) -> c_int;
        fn _Unwind_GetIPInfo(frame: *mut c_void, was_interrupted: &mut c_int) -> usize;
    }
    extern "C" fn visit(frame: *mut c_void, found: &mut bool) -> c_int {
        let mut was_interrupted = 0;
        // SAFETY: the unwinder has just given us this frame.
        unsafe { _Unwind_GetIPInfo(frame, &mut was_interrupted) };
        *found |= was_interrupted != 0;
        GO_ON
    }
    let mut found = false;
    // SAFETY: this only reads the stack, and `visit` does not unwind.
    unsafe { _Unwind_Backtrace(visit, &mut found) };
    found
}

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(target_arch = "arm"))))]
fn has_signal_frame() -> bool {
    false
}

//! Console events go to every process on the console. The job decides what they mean.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use windows_sys::Win32::Foundation::TRUE;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether an event has come since the last call.
pub fn was_interrupted() -> bool {
    INTERRUPTED.swap(false, SeqCst)
}

/// Keeps us alive through Ctrl-C, Ctrl-Break and the closing of the window, to record the ending.
pub fn outlast_the_job() {
    // SAFETY: `stay` lives as long as the process.
    unsafe { SetConsoleCtrlHandler(Some(stay), TRUE) };
}

/// This runs on a thread of its own.
extern "system" fn stay(event: u32) -> BOOL {
    INTERRUPTED.store(true, SeqCst);
    if matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        return TRUE;
    }
    // After any other event Windows ends us when this returns, or else after a few seconds.
    loop {
        std::thread::park();
    }
}

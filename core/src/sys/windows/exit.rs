//! Learning that the process is exiting, and with what code.
//!
//! `atexit` will not do. It is not told the code, and in a DLL it also runs after Ctrl-C and
//! `abort()`, which would then read as complete. Every way out but a kill goes through
//! `ExitProcess`, which ends all other threads with the process's exit code and then notifies each
//! module. So the hook is that notification, and a thread that never runs witnesses the code.

use std::ffi::c_void;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use windows_sys::Win32::Foundation::WAIT_OBJECT_0;
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::SystemServices::DLL_PROCESS_DETACH;
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, CreateThread, GetExitCodeThread, STACK_SIZE_PARAM_IS_A_RESERVATION,
    WaitForSingleObject,
};

/// Whether the exit hook is told the exit code.
pub const SEES_EXIT_CODE: bool = true;

static EXIT_HOOK: OnceLock<(fn(i64), OwnedHandle)> = OnceLock::new();

/// The loader calls what is in the `.CRT$XL*` sections, of a program or a DLL, in the order of
/// their names. This comes before `.CRT$XLB`, where `std` destroys the thread-locals.
#[used]
#[unsafe(link_section = ".CRT$XLAJ")]
static CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = notified;

/// Has `ExitProcess` call `hook` with the exit code. By then no other thread is alive.
pub fn at_exit(hook: fn(i64)) {
    // SAFETY: the address is in this module, which `FreeLibrary` will now leave in place. Using it
    // also keeps the linker from dropping the callback.
    unsafe {
        let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
        GetModuleHandleExW(flags, (&raw const CALLBACK).cast(), &mut null_mut());
    }
    if let Some(witness) = suspended_thread() {
        EXIT_HOOK.get_or_init(|| (hook, witness));
    }
}

fn suspended_thread() -> Option<OwnedHandle> {
    extern "system" fn idle(_: *mut c_void) -> u32 {
        loop {
            std::thread::park();
        }
    }
    let flags = CREATE_SUSPENDED | STACK_SIZE_PARAM_IS_A_RESERVATION;
    // SAFETY: `idle` ignores its argument, and the call answers a new handle or null.
    let thread = unsafe {
        let thread = CreateThread(null(), 1 << 16, Some(idle), null(), flags, null_mut());
        HandleOrNull::from_raw_handle(thread)
    };
    thread.try_into().ok()
}

extern "system" fn notified(_module: *mut c_void, reason: u32, _reserved: *mut c_void) {
    if reason == DLL_PROCESS_DETACH
        && let Some((hook, witness)) = EXIT_HOOK.get()
        && let Some(code) = exit_code(witness)
    {
        // A panic must not unwind into the loader.
        let _ = std::panic::catch_unwind(|| hook(code.into()));
    }
}

fn exit_code(thread: &OwnedHandle) -> Option<u32> {
    let (thread, mut code) = (thread.as_raw_handle(), 0);
    // SAFETY: the handle is open, and `code` outlives the call.
    let ended = unsafe {
        WaitForSingleObject(thread, 0) == WAIT_OBJECT_0 && GetExitCodeThread(thread, &mut code) != 0
    };
    ended.then_some(code)
}

//! Learning that the process is exiting, and with what code.
//!
//! `atexit` is not told the code, and in a DLL it also runs after Ctrl-C and `abort()`, which would
//! then read as complete. But every way out except a kill goes through `ExitProcess`, which ends
//! all other threads with the process's exit code and then notifies each module. So that is when
//! the hook runs, and a thread that never starts keeps the code.
//!
//! What needs another thread cannot wait so long. For that, the program's own `exit()` runs the
//! hook early.

use std::ffi::{c_int, c_void};
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::{Once, OnceLock};

use windows_sys::Win32::Foundation::{FARPROC, WAIT_OBJECT_0};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
    GetModuleHandleW, GetProcAddress,
};
use windows_sys::Win32::System::SystemServices::DLL_PROCESS_DETACH;
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, CreateThread, GetExitCodeThread, STACK_SIZE_PARAM_IS_A_RESERVATION,
    WaitForSingleObject,
};
use windows_sys::core::{s, w};

/// What the hook that was given to [`at_exit`] is told.
#[derive(Clone, Copy)]
pub enum Exit {
    /// The process has begun to exit, and `Late` will bring the code.
    Early,
    /// It is exiting with this code, and its other threads have been killed wherever they stood.
    Late(i64),
}

impl Exit {
    /// A console's handler runs on a thread of its own, so its exit completes no other's work.
    pub fn is_from_signal_handler(self) -> bool {
        false
    }

    pub fn code(self) -> Option<i64> {
        match self {
            Self::Early => None,
            Self::Late(code) => Some(code),
        }
    }

    /// Whether a mutex that another thread holds will ever be released.
    pub fn may_wait(self) -> bool {
        matches!(self, Self::Early)
    }

    /// Whether now is the time to write a record, given whether that needs another thread.
    pub fn is_time_to_record(self, needs_thread: bool) -> bool {
        needs_thread == matches!(self, Self::Early)
    }
}

/// Whether the exit hook is told the exit code.
pub const SEES_EXIT_CODE: bool = true;

type AtExit = unsafe extern "C" fn(extern "C" fn()) -> c_int;

static EXIT_HOOK: OnceLock<(fn(Exit), OwnedHandle)> = OnceLock::new();

/// The loader calls what is in the `.CRT$XL*` sections, of a program or a DLL, in the order of
/// their names. This comes before `.CRT$XLB`, where `std` destroys the thread-locals.
#[used]
#[unsafe(link_section = ".CRT$XLAJ")]
static CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = late;

/// Has `exit()` call `hook` with [`Exit::Early`], and `ExitProcess` with [`Exit::Late`].
pub fn at_exit(hook: fn(Exit)) {
    let Some(bystander) = suspended_thread() else { return };
    EXIT_HOOK.get_or_init(|| (hook, bystander));
    // SAFETY: the address is in this module, which `FreeLibrary` will now leave in place for the
    // hooks' sake. Using it also keeps the linker from dropping the callback.
    unsafe {
        let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
        GetModuleHandleExW(flags, (&raw const CALLBACK).cast(), &mut null_mut());
    }
    for register in c_runtimes() {
        // SAFETY: `early` takes nothing and does not unwind.
        unsafe { register(early) };
    }
}

/// The `atexit` of each C runtime that the program may be using: the one linked in, and the two
/// shared ones.
fn c_runtimes() -> impl Iterator<Item = AtExit> {
    unsafe extern "C" {
        fn atexit(hook: extern "C" fn()) -> c_int;
    }
    let shared = [(w!("ucrtbase.dll"), s!("_crt_atexit")), (w!("msvcrt.dll"), s!("atexit"))];
    // SAFETY: the names end in NUL, and both functions are of the type `AtExit`.
    let find = |(library, function)| unsafe {
        let library = Some(GetModuleHandleW(library)).filter(|library| !library.is_null())?;
        std::mem::transmute::<FARPROC, Option<AtExit>>(GetProcAddress(library, function))
    };
    shared.into_iter().filter_map(find).chain([atexit as AtExit])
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

/// A runtime that is not the program's own calls this only when it is no longer early.
extern "C" fn early() {
    static ONCE: Once = Once::new();
    if exit_code().is_none() {
        ONCE.call_once(|| run_hook(Exit::Early));
    }
}

extern "system" fn late(_module: *mut c_void, reason: u32, _reserved: *mut c_void) {
    if reason == DLL_PROCESS_DETACH
        && let Some(code) = exit_code()
    {
        run_hook(Exit::Late(code.into()));
    }
}

fn run_hook(exit: Exit) {
    // A panic must not unwind into C.
    let _ = std::panic::catch_unwind(|| EXIT_HOOK.get().map(|(hook, _)| hook(exit)));
}

/// The code that the bystander was ended with, if it has been.
fn exit_code() -> Option<u32> {
    let (bystander, mut code) = (EXIT_HOOK.get()?.1.as_raw_handle(), 0);
    // SAFETY: the handle is open, and `code` outlives the call.
    let ended = unsafe {
        WaitForSingleObject(bystander, 0) == WAIT_OBJECT_0
            && GetExitCodeThread(bystander, &mut code) != 0
    };
    ended.then_some(code)
}

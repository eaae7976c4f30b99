//! What the engine knows about the present request.

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int};
use std::sync::OnceLock;
use std::thread::{self, ThreadId};

use ext_php_rs::ffi::ext_php_rs_compiler_globals;
use ext_php_rs::flags::ErrorType;
use ext_php_rs::types::ZendObject;
use ext_php_rs::zend::{ExecutorGlobals, ProcessGlobals, php_sapi_name};

type ThrowHook = Option<unsafe extern "C" fn(exception: *mut ZendObject)>;

unsafe extern "C" {
    static mut zend_throw_exception_hook: ThrowHook;
    fn php_log_err_with_severity(message: *const c_char, severity: c_int);
    fn zend_is_unwind_exit(exception: *const ZendObject) -> bool;
    fn zend_is_graceful_exit(exception: *const ZendObject) -> bool;
}

static EARLIER_HOOK: OnceLock<ThrowHook> = OnceLock::new();
static FIRST_THREAD: OnceLock<ThreadId> = OnceLock::new();

thread_local! {
    static EXCEPTIONS_THROWN: Cell<u64> = const { Cell::new(0) };
    /// Where the top of the engine's stack is while no code runs.
    static EMPTY_STACK: Cell<usize> = const { Cell::new(0) };
}

/// Writes to the error log. A PHP warning would not do: many error handlers throw on one.
pub fn log(message: &str) -> bool {
    const LOG_WARNING: c_int = 4;
    let Ok(line) = CString::new(format!("joblock: warning: {message}")) else { return false };
    // SAFETY: `line` is a C string, and the core warns only on a thread that PHP called it on.
    unsafe { php_log_err_with_severity(line.as_ptr(), LOG_WARNING) };
    true
}

pub fn count_exceptions() {
    unsafe extern "C" fn count(exception: *mut ZendObject) {
        EXCEPTIONS_THROWN.set(EXCEPTIONS_THROWN.get() + 1);
        if let Some(Some(earlier)) = EARLIER_HOOK.get() {
            // SAFETY: this is the call that the engine would have made.
            unsafe { earlier(exception) };
        }
    }
    // SAFETY: modules start one at a time, and the engine clears the hook before they do.
    unsafe {
        EARLIER_HOOK.get_or_init(|| zend_throw_exception_hook);
        zend_throw_exception_hook = Some(count);
    }
}

pub fn exceptions_thrown() -> u64 {
    EXCEPTIONS_THROWN.get()
}

pub fn start_request() {
    FIRST_THREAD.get_or_init(|| thread::current().id());
    let mut globals = ExecutorGlobals::get_mut();
    // Some servers start a request with the exit status of the one before.
    globals.exit_status = 0;
    EMPTY_STACK.set(globals.vm_stack_top.addr());
}

/// Whether other requests may be running in this process, each on a thread.
pub fn has_neighbours() -> bool {
    ext_php_rs::PHP_ZTS && !(php_sapi_name().as_deref() == Some("cli") && is_first_thread())
}

/// The thread of the first request. Those of `parallel`, say, are requests of their own.
fn is_first_thread() -> bool {
    FIRST_THREAD.get() == Some(&thread::current().id())
}

/// What the engine is unwinding the stack for.
pub enum Pending<'a> {
    Exception(&'a ZendObject),
    Exit,
    FiberAbandoned,
}

pub fn pending<'a>() -> Option<Pending<'a>> {
    let exception = ExecutorGlobals::get().exception;
    // SAFETY: a pending exception is a live object, or one of the engine's two markers.
    unsafe {
        Some(match exception.as_ref()? {
            marker if zend_is_unwind_exit(marker) => Pending::Exit,
            marker if zend_is_graceful_exit(marker) => Pending::FiberAbandoned,
            exception => Pending::Exception(exception),
        })
    }
}

pub fn exit_status() -> i64 {
    ExecutorGlobals::get().exit_status.into()
}

/// Whether the script is over, so that only shutdown functions and destructors are left to run.
pub fn is_shutting_down() -> bool {
    const IN_SHUTDOWN: u8 = 1;
    ExecutorGlobals::get().flags & IN_SHUTDOWN != 0
}

/// Whether the engine has jumped out of running code, which leaves that code's frames on its stack.
/// It also jumps if the last output cannot be sent, but by then the work is done.
pub fn was_cut_short() -> bool {
    // SAFETY: the globals last as long as the thread.
    let has_jumped = unsafe { (*ext_php_rs_compiler_globals()).unclean_shutdown };
    has_jumped && ExecutorGlobals::get().vm_stack_top.addr() != EMPTY_STACK.get()
}

pub fn client_hung_up() -> bool {
    const CONNECTION_ABORTED: i32 = 1;
    i32::from(ProcessGlobals::get().connection_status) & CONNECTION_ABORTED != 0
}

/// The fatal error or uncaught exception that is ending the request.
pub fn fatal_error() -> Option<String> {
    #[allow(deprecated, reason = "PHP 8.4 deprecates E_USER_ERROR, but it is still fatal")]
    let fatal = ErrorType::Error
        | ErrorType::CoreError
        | ErrorType::CompileError
        | ErrorType::UserError
        | ErrorType::Parse;
    let globals = ProcessGlobals::get();
    if !fatal.intersects(ErrorType::from_bits_truncate(globals.last_error_type as u32)) {
        return None;
    }
    // SAFETY: the engine keeps the last error's message, or NULL, until the request has ended.
    let message = unsafe { globals.last_error_message.as_ref() }?;
    Some(String::from_utf8_lossy(message.as_bytes()).into_owned())
}

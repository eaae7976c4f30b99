//! What the engine knows about how some work, or the whole request, is ending.

use std::ffi::{CString, c_char, c_int};

use ext_php_rs::flags::ErrorType;
use ext_php_rs::types::{ZendCallable, ZendObject, Zval};
use ext_php_rs::zend::{self, ClassEntry, ExecutorGlobals, ProcessGlobals, ce};
use joblock::host::Outcome;

unsafe extern "C" {
    fn php_log_err_with_severity(message: *const c_char, severity: c_int);
    fn zend_is_unwind_exit(exception: *const ZendObject) -> bool;
    fn zend_is_graceful_exit(exception: *const ZendObject) -> bool;
    fn zend_read_property(
        scope: *const ClassEntry,
        object: *const ZendObject,
        name: *const c_char,
        length: usize,
        silent: bool,
        scratch: *mut Zval,
    ) -> *const Zval;
}

/// Writes to the error log. A PHP warning would not do: many error handlers throw on one.
pub fn log(message: &str) -> bool {
    const LOG_WARNING: c_int = 4;
    let Ok(line) = CString::new(format!("joblock: warning: {message}")) else { return false };
    // SAFETY: `line` is a C string, and the core warns only on a thread that PHP called it on.
    unsafe { php_log_err_with_severity(line.as_ptr(), LOG_WARNING) };
    true
}

/// Some servers start a request with the exit status of the one before.
pub fn forget_last_exit() {
    ExecutorGlobals::get_mut().exit_status = 0;
}

/// Why the code that held a lock is not going on. Empty, or `Exit(0)`, if nothing is wrong.
pub fn ending() -> Vec<Outcome> {
    let (exception, exit_status) = {
        let globals = ExecutorGlobals::get();
        (globals.exception, globals.exit_status)
    };
    // SAFETY: a pending exception is a live object, or one of the engine's two markers.
    match unsafe { exception.as_ref() } {
        // SAFETY: as above.
        Some(marker) if unsafe { zend_is_graceful_exit(marker) } => {
            vec![Outcome::Error("the Fiber was abandoned".into())]
        }
        // SAFETY: as above.
        Some(thrown) if !unsafe { zend_is_unwind_exit(thrown) } => {
            vec![failure(thrown)]
        }
        _ => fatal_error()
            .map(Outcome::Error)
            .into_iter()
            .chain([Outcome::Exit(exit_status.into())])
            .collect(),
    }
}

pub fn failure(thrown: &ZendObject) -> Outcome {
    Outcome::thrown(&thrown.get_class_name().unwrap_or_default(), &message_of(thrown))
}

/// The exception that a `finally` block on the call stack will throw again when it ends.
///
/// While the block runs the exception is not pending. It waits in a temporary variable of the frame,
/// which the block's last instruction names.
pub fn exception_awaiting_finally<'a>() -> Option<&'a ZendObject> {
    const USER_FUNCTION: u8 = 2;
    let innermost = ExecutorGlobals::get().current_execute_data;
    // SAFETY: these are the live frames, read as the engine's own exception dispatch reads them.
    unsafe {
        std::iter::successors(innermost.as_ref(), |frame| frame.previous()).find_map(|frame| {
            let code =
                &frame.func.as_ref().filter(|function| function.type_ == USER_FUNCTION)?.op_array;
            let position =
                frame.opline.addr().wrapping_sub(code.opcodes.addr()) / size_of_val(&*code.opcodes);
            let blocks =
                (0..code.last_try_catch as usize).map(|index| &*code.try_catch_array.add(index));
            blocks
                .filter(|block| {
                    (block.finally_op as usize..block.finally_end as usize).contains(&position)
                })
                .find_map(|block| {
                    let offset = (*code.opcodes.add(block.finally_end as usize)).op1.var as usize;
                    (*std::ptr::from_ref(frame).byte_add(offset).cast::<Zval>()).value.obj.as_ref()
                })
        })
    }
}

/// Runs the signal handlers that `pcntl_async_signals` would have run by now, were we not in a
/// wait. Answers whether one of them threw, exited or hit a fatal error.
pub fn handle_signals() -> bool {
    let call = |name| ZendCallable::try_from_name(name)?.try_call(Vec::new());
    let dispatch = || {
        if call("pcntl_async_signals").is_ok_and(|enabled| enabled.is_true()) {
            let _ = call("pcntl_signal_dispatch");
        }
    };
    zend::try_catch(dispatch).is_err() || ExecutorGlobals::has_exception()
}

/// No method can be called while an exception is pending, so this reads the property itself.
fn message_of(thrown: &ZendObject) -> String {
    let scope = if thrown.instance_of(ce::exception()) { ce::exception() } else { ce::error() };
    let mut scratch = Zval::new();
    // SAFETY: this is how `getMessage` reads it. The result is the property or `scratch`.
    let message = unsafe {
        zend_read_property(scope, thrown, c"message".as_ptr(), 7, true, &mut scratch).as_ref()
    };
    let text = message.and_then(|message| message.dereference().zend_str());
    text.map(|text| String::from_utf8_lossy(text.as_bytes()).into_owned()).unwrap_or_default()
}

/// The fatal error or uncaught exception that is ending the request, without its stack trace.
fn fatal_error() -> Option<String> {
    let fatal = ErrorType::Error
        | ErrorType::CoreError
        | ErrorType::CompileError
        | ErrorType::UserError
        | ErrorType::Parse;
    let globals = ProcessGlobals::get();
    // SAFETY: the engine keeps the last error's message, or NULL, until the request has ended.
    let message = unsafe { globals.last_error_message.as_ref() }?;
    let message = String::from_utf8_lossy(message.as_bytes());
    let summary = message.split("\nStack trace:").next().map(str::to_owned);
    summary
        .filter(|_| fatal.intersects(ErrorType::from_bits_truncate(globals.last_error_type as u32)))
}

//! What the engine knows about how some work, or the whole request, is ending.

use std::ffi::{CString, c_char, c_int};

use ext_php_rs::flags::ErrorType;
use ext_php_rs::types::{ZendObject, Zval};
use ext_php_rs::zend::{ClassEntry, ExecutorGlobals, ProcessGlobals, ce};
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
            vec![Outcome::thrown(&thrown.get_class_name().unwrap_or_default(), &message_of(thrown))]
        }
        _ => fatal_error()
            .map(Outcome::Error)
            .into_iter()
            .chain([Outcome::Exit(exit_status.into())])
            .collect(),
    }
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

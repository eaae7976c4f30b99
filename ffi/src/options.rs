//! Options. Their setters are in `setters.rs`.

use std::borrow::Cow;
use std::ffi::c_char;

use joblock::Options;
use joblock::host::{self, Value};

use crate::border::{self, Problem, joblock_result};

/// Where a lock lives and how it is taken. Threads may share one while none of them changes it.
///
/// Once a setter has failed, every call that is given these options fails in the same way, so
/// checking the setters is optional.
pub struct joblock_options(Result<Options, Problem>);

pub unsafe fn get<'a>(options: *const joblock_options) -> Result<Cow<'a, Options>, Problem> {
    match unsafe { options.as_ref() } {
        Some(options) => options.0.as_ref().map(Cow::Borrowed).map_err(Problem::clone),
        None => Ok(Cow::default()),
    }
}

pub unsafe fn set(
    options: *mut joblock_options,
    name: &str,
    value: Result<Value, Problem>,
) -> joblock_result {
    border::call(|| {
        let options = unsafe { options.as_mut() }.ok_or_else(|| Problem::null("options"))?;
        let current = options.0.as_mut().map_err(|earlier| earlier.clone())?;
        let outcome = value.and_then(|value| Ok(host::set_option(current, name, value)?));
        if let Err(problem) = &outcome {
            options.0 = Err(problem.clone());
        }
        outcome
    })
}

pub unsafe fn set_text(
    options: *mut joblock_options,
    name: &str,
    text: *const c_char,
) -> joblock_result {
    unsafe { set(options, name, border::os_string(name, text).map(Value::Text)) }
}

/// New options, with the defaults. Never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn joblock_options_new() -> *mut joblock_options {
    Box::into_raw(Box::new(joblock_options(Ok(Options::new()))))
}

/// Frees options, or does nothing to NULL. Locks that were taken with them are not affected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_free(options: *mut joblock_options) {
    drop(unsafe { border::reclaim(options) });
}

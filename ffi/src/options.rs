//! Options.

use std::borrow::Cow;
use std::ffi::c_char;

use joblock::Options;
use joblock::host::seconds;

use crate::border::{self, Refusal, joblock_result};

/// Where a lock lives and how it is taken. Threads may share one while none of them changes it.
///
/// Once a setter has failed, every call that is given these options fails in the same way, so
/// checking the setters is optional.
pub struct joblock_options(Result<Options, Refusal>);

pub unsafe fn get<'a>(options: *const joblock_options) -> Result<Cow<'a, Options>, Refusal> {
    match unsafe { options.as_ref() } {
        Some(options) => options.0.as_ref().map(Cow::Borrowed).map_err(Refusal::clone),
        None => Ok(Cow::default()),
    }
}

unsafe fn set(
    options: *mut joblock_options,
    change: impl FnOnce(Options) -> Result<Options, Refusal>,
) -> joblock_result {
    border::call(|| {
        let options = unsafe { options.as_mut() }.ok_or_else(|| Refusal::null("options"))?;
        options.0 = options.0.clone().and_then(change);
        options.0.clone().map(drop)
    })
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

/// A directory, or a mysql://, mariadb://, postgres:// or postgresql:// URL.
/// The default is a non-empty JOBLOCK_STORE, else /tmp (Windows: %ProgramData%\joblock).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_store(
    options: *mut joblock_options,
    store: *const c_char,
) -> joblock_result {
    unsafe { set(options, |options| Ok(options.store(border::path("store", store)?))) }
}

/// Locks exactly this file. Unless its name ends in ".lock" it is never written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_path(
    options: *mut joblock_options,
    path: *const c_char,
) -> joblock_result {
    unsafe { set(options, |options| Ok(options.path(border::path("path", path)?))) }
}

/// In a database, uses exactly this lock name (MySQL) or decimal integer (PostgreSQL).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_key(
    options: *mut joblock_options,
    key: *const c_char,
) -> joblock_result {
    unsafe { set(options, |options| Ok(options.key(border::utf8("key", key)?))) }
}

/// How many seconds to wait for the holder. The default, 0, never blocks; INFINITY is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_wait(
    options: *mut joblock_options,
    wait: f64,
) -> joblock_result {
    unsafe { set(options, |options| Ok(options.wait(seconds("wait", wait)?))) }
}

/// If the store cannot be used, warns and runs the work unlocked. Busy is still busy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_fail_open(
    options: *mut joblock_options,
    fail_open: bool,
) -> joblock_result {
    unsafe { set(options, |options| Ok(options.fail_open(fail_open))) }
}

/// A run older than this many seconds is stalled. A run records it; a status uses it over the record's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_stalled_after(
    options: *mut joblock_options,
    limit: f64,
) -> joblock_result {
    unsafe { set(options, |options| Ok(options.stalled_after(seconds("stalled_after", limit)?))) }
}

/// No success for this many seconds is overdue. A run records it; a status uses it over the record's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_overdue_after(
    options: *mut joblock_options,
    limit: f64,
) -> joblock_result {
    unsafe { set(options, |options| Ok(options.overdue_after(seconds("overdue_after", limit)?))) }
}

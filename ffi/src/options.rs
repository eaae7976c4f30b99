//! Options.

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

unsafe fn set(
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

unsafe fn set_text(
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

/// A directory, or a mysql://, mariadb://, postgres:// or postgresql:// URL. The default is a
/// non-empty JOBLOCK_STORE, else the line in /etc/joblock/store, else /tmp (Windows:
/// %ProgramData%\joblock).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_store(
    options: *mut joblock_options,
    store: *const c_char,
) -> joblock_result {
    unsafe { set_text(options, "store", store) }
}

/// Locks exactly this file or directory. Unless its name ends in ".lock" it is never written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_path(
    options: *mut joblock_options,
    path: *const c_char,
) -> joblock_result {
    unsafe { set_text(options, "path", path) }
}

/// In a database, uses exactly this lock name (MySQL) or decimal integer (PostgreSQL).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_key(
    options: *mut joblock_options,
    key: *const c_char,
) -> joblock_result {
    unsafe { set_text(options, "key", key) }
}

/// How many seconds to wait for the holder, or for a pause to end. The default, 0, never blocks;
/// INFINITY is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_wait(
    options: *mut joblock_options,
    wait: f64,
) -> joblock_result {
    unsafe { set(options, "wait", Ok(Value::Seconds(wait))) }
}

/// If the store cannot be used, warns and runs the work unlocked. Busy is still busy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_fail_open(
    options: *mut joblock_options,
    fail_open: bool,
) -> joblock_result {
    unsafe { set(options, "fail_open", Ok(Value::Flag(fail_open))) }
}

/// A run older than this many seconds is stalled. A run records it for later runs too, until one
/// gives INFINITY. A status uses it over the record's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_stalled_after(
    options: *mut joblock_options,
    limit: f64,
) -> joblock_result {
    unsafe { set(options, "stalled_after", Ok(Value::Seconds(limit))) }
}

/// No success for this many seconds is overdue. A run records it for later runs too, until one
/// gives INFINITY. A status uses it over the record's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_overdue_after(
    options: *mut joblock_options,
    limit: f64,
) -> joblock_result {
    unsafe { set(options, "overdue_after", Ok(Value::Seconds(limit))) }
}

/// Starts at most one run in each period of this many seconds, which must divide a day. Periods
/// follow this host's clock and time zone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_once_per(
    options: *mut joblock_options,
    period: f64,
) -> joblock_result {
    unsafe { set(options, "once_per", Ok(Value::Seconds(period))) }
}

/// Like `joblock_options_set_once_per`, with a duration such as "15m" or a cron expression such as
/// "30 2 * * MON" or "@weekly".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_once_per_text(
    options: *mut joblock_options,
    period: *const c_char,
) -> joblock_result {
    unsafe { set_text(options, "once_per", period) }
}

/// The time that this run was scheduled for, in Unix seconds, which picks its `once_per` period.
/// It may be at most five minutes ahead. The default is the moment of the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_at(
    options: *mut joblock_options,
    time: f64,
) -> joblock_result {
    unsafe { set(options, "at", Ok(Value::Seconds(time))) }
}

/// Starts again in a `once_per` period whose own run failed or crashed, so the work may be done
/// twice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_retry_failed(
    options: *mut joblock_options,
    retry_failed: bool,
) -> joblock_result {
    unsafe { set(options, "retry_failed", Ok(Value::Flag(retry_failed))) }
}

/// Lets up to this many runs go on at once, from 1 (the default) to 1,000.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_slots(
    options: *mut joblock_options,
    slots: u32,
) -> joblock_result {
    unsafe { set(options, "slots", Ok(Value::Integer(slots.into()))) }
}

/// Runs beside other shared holders, but never beside an ordinary one. It writes no record.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_shared(
    options: *mut joblock_options,
    shared: bool,
) -> joblock_result {
    unsafe { set(options, "shared", Ok(Value::Flag(shared))) }
}

/// With false, only locks: nothing is written or listed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_record(
    options: *mut joblock_options,
    record: bool,
) -> joblock_result {
    unsafe { set(options, "record", Ok(Value::Flag(record))) }
}

//! The options' setters. Generated from the table of options by `make generate`: do not edit.

use std::ffi::c_char;

use joblock::host::Value;

use crate::border::joblock_result;
use crate::options::{joblock_options, set, set_text};

/// Keep the lock in this directory, or in the database at this URL.
/// A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
/// The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
/// else `/var/lib/joblock` for root and that directory's owner and group, and
/// `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_store(
    options: *mut joblock_options,
    store: *const c_char,
) -> joblock_result {
    unsafe { set_text(options, "store", store) }
}

/// Lock exactly this file or directory, to share it with flock(1) or an older script.
/// Unless its name ends in `.lock` it may be somebody's data, so it is never written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_path(
    options: *mut joblock_options,
    path: *const c_char,
) -> joblock_result {
    unsafe { set_text(options, "path", path) }
}

/// In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_key(
    options: *mut joblock_options,
    key: *const c_char,
) -> joblock_result {
    unsafe { set_text(options, "key", key) }
}

/// Wait this long for the holder, or for a pause to end.
/// Zero never blocks, and INFINITY never gives up.
/// The default is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_wait(
    options: *mut joblock_options,
    seconds: f64,
) -> joblock_result {
    unsafe { set(options, "wait", Ok(Value::Seconds(seconds))) }
}

/// If the store cannot be used, warn and run the work unlocked.
/// Busy is still busy.
/// The default is false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_fail_open(
    options: *mut joblock_options,
    fail_open: bool,
) -> joblock_result {
    unsafe { set(options, "fail_open", Ok(Value::Flag(fail_open))) }
}

/// A run older than this is stalled.
/// A run records it for later runs too, until one gives INFINITY.
/// A status uses it over the record's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_stalled_after(
    options: *mut joblock_options,
    seconds: f64,
) -> joblock_result {
    unsafe { set(options, "stalled_after", Ok(Value::Seconds(seconds))) }
}

/// No success for this long is overdue.
/// A run records it for later runs too, until one gives INFINITY.
/// A status uses it over the record's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_overdue_after(
    options: *mut joblock_options,
    seconds: f64,
) -> joblock_result {
    unsafe { set(options, "overdue_after", Ok(Value::Seconds(seconds))) }
}

/// Run at most once in each period: a duration, or a cron expression.
/// A duration divides a day, or is whole days. Periods follow this host's clock.
/// For a cron expression, use `joblock_options_set_once_per_text`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_once_per(
    options: *mut joblock_options,
    seconds: f64,
) -> joblock_result {
    unsafe { set(options, "once_per", Ok(Value::Seconds(seconds))) }
}

/// Like `joblock_options_set_once_per`, with a duration such as "15m" or a cron
/// expression such as "30 2 * * MON" or "@weekly".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_once_per_text(
    options: *mut joblock_options,
    period: *const c_char,
) -> joblock_result {
    unsafe { set_text(options, "once_per", period) }
}

/// The time that this run was scheduled for, which picks its period.
/// It may be at most five minutes ahead. The default is now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_at(
    options: *mut joblock_options,
    unix_seconds: f64,
) -> joblock_result {
    unsafe { set(options, "at", Ok(Value::Seconds(unix_seconds))) }
}

/// Run again in a period whose own run failed or crashed.
/// The work may then be done twice.
/// The default is false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_retry_failed(
    options: *mut joblock_options,
    retry_failed: bool,
) -> joblock_result {
    unsafe { set(options, "retry_failed", Ok(Value::Flag(retry_failed))) }
}

/// Let up to this many runs go on at once, from 1 to 1,000.
/// The default is 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_slots(
    options: *mut joblock_options,
    slots: u32,
) -> joblock_result {
    unsafe { set(options, "slots", Ok(Value::Integer(slots.into()))) }
}

/// Run beside other shared holders, but never beside an ordinary one.
/// A shared run writes no record.
/// The default is false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_shared(
    options: *mut joblock_options,
    shared: bool,
) -> joblock_result {
    unsafe { set(options, "shared", Ok(Value::Flag(shared))) }
}

/// Write a record of the run.
/// Without one it only locks: nothing is written or listed.
/// The default is true.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_record(
    options: *mut joblock_options,
    record: bool,
) -> joblock_result {
    unsafe { set(options, "record", Ok(Value::Flag(record))) }
}

/// When something starts this job, as a cron expression. It is never joblock that does.
/// Several have `;` between them, or are a list. A tick with no start is missed.
/// It is stored for later runs too, until one gives `none`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_schedule(
    options: *mut joblock_options,
    schedule: *const c_char,
) -> joblock_result {
    unsafe { set_text(options, "schedule", schedule) }
}

/// A start may be this late before its tick is missed.
/// The default is the stored one, else five minutes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_grace(
    options: *mut joblock_options,
    seconds: f64,
) -> joblock_result {
    unsafe { set(options, "grace", Ok(Value::Seconds(seconds))) }
}

/// Count periods and the schedule's ticks in this IANA time zone, such as `Europe/Berlin`.
/// The default is the process's, as `date` sees it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_zone(
    options: *mut joblock_options,
    zone: *const c_char,
) -> joblock_result {
    unsafe { set_text(options, "zone", zone) }
}

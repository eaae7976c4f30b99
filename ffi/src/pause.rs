//! Keeping new runs from starting.

use std::ffi::c_char;

use joblock::{Pause, Status, host};

use crate::border::{self, Problem, joblock_result};
use crate::options::{self, joblock_options};
use crate::status::{joblock_report, report_of};

/// Has new runs of the job refused for this many seconds. INFINITY has no end, and `reason` may
/// be NULL. Unless `running` is NULL, it gets a report on the runs that are still under way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_pause(
    name: *const c_char,
    options: *const joblock_options,
    seconds: f64,
    reason: *const c_char,
    running: *mut *mut joblock_report,
) -> joblock_result {
    unsafe {
        begin(running, || {
            let pause = pause_of(seconds, reason)?;
            let (name, options) = (border::name(name)?, options::get(options)?);
            Ok(joblock::pause(name, &pause, &options)?)
        })
    }
}

/// Like `joblock_pause`, for every job in the store, even one that has never run. Only
/// `joblock_resume_all` ends it early.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_pause_all(
    options: *const joblock_options,
    seconds: f64,
    reason: *const c_char,
    running: *mut *mut joblock_report,
) -> joblock_result {
    unsafe {
        begin(running, || {
            let pause = pause_of(seconds, reason)?;
            let options = options::get(options)?;
            Ok(joblock::pause_all(&pause, &options)?)
        })
    }
}

/// Ends the job's own pause. Unless `was_paused` is NULL, it is told whether there was one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_resume(
    name: *const c_char,
    options: *const joblock_options,
    was_paused: *mut bool,
) -> joblock_result {
    unsafe {
        border::tell_whether(was_paused, || {
            let (name, options) = (border::name(name)?, options::get(options)?);
            Ok(joblock::resume(name, &options)?)
        })
    }
}

/// Like `joblock_resume`, for the pause that `joblock_pause_all` began.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_resume_all(
    options: *const joblock_options,
    was_paused: *mut bool,
) -> joblock_result {
    unsafe {
        border::tell_whether(was_paused, || {
            let options = options::get(options)?;
            Ok(joblock::resume_all(&options)?)
        })
    }
}

unsafe fn pause_of(seconds: f64, reason: *const c_char) -> Result<Pause, Problem> {
    let pause = Pause::new().duration(host::seconds("a pause", seconds)?);
    if reason.is_null() {
        return Ok(pause);
    }
    Ok(pause.reason(unsafe { border::utf8("reason", reason) }?))
}

unsafe fn begin(
    running: *mut *mut joblock_report,
    pause: impl FnOnce() -> Result<Vec<Status>, Problem>,
) -> joblock_result {
    if running.is_null() {
        return border::call(|| pause().map(drop));
    }
    unsafe { border::create(running, || pause().map(report_of)) }
}

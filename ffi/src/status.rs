//! Looking at jobs.

use std::ffi::{CString, c_char};

use joblock::{Alert, State, Status, host};

use self::joblock_state::*;
use crate::border::{self, joblock_result};
use crate::options::{self, joblock_options};

/// A run has failed, and none has succeeded since.
pub const JOBLOCK_ALERT_FAILED: u32 = 1;
/// The last run ended without a word.
pub const JOBLOCK_ALERT_CRASHED: u32 = 2;
/// The present run is older than `stalled_after`.
pub const JOBLOCK_ALERT_STALLED: u32 = 4;
/// There has been no success for `overdue_after`.
pub const JOBLOCK_ALERT_OVERDUE: u32 = 8;
/// A tick of the schedule is more than `grace` old, and no run has started for it.
pub const JOBLOCK_ALERT_MISSED: u32 = 16;

const ALERT_BITS: [(Alert, u32); Alert::ALL.len()] = [
    (Alert::Failed, JOBLOCK_ALERT_FAILED),
    (Alert::Crashed, JOBLOCK_ALERT_CRASHED),
    (Alert::Stalled, JOBLOCK_ALERT_STALLED),
    (Alert::Overdue, JOBLOCK_ALERT_OVERDUE),
    (Alert::Missed, JOBLOCK_ALERT_MISSED),
];

/// Where a job stands. These numbers never change, but later versions may add more.
#[repr(C)]
pub enum joblock_state {
    /// There is no record.
    JOBLOCK_NEVER = 0,
    /// The lock is held.
    JOBLOCK_RUNNING = 1,
    /// The last run succeeded.
    JOBLOCK_COMPLETE = 2,
    /// The last run failed, and said so.
    JOBLOCK_FAILED = 3,
    /// The last run ended without a word.
    JOBLOCK_CRASHED = 4,
}

impl From<State> for joblock_state {
    fn from(state: State) -> Self {
        match state {
            State::Never => JOBLOCK_NEVER,
            State::Running => JOBLOCK_RUNNING,
            State::Complete => JOBLOCK_COMPLETE,
            State::Crashed => JOBLOCK_CRASHED,
            // A state that has no number of its own must not pass for a good one.
            _ => JOBLOCK_FAILED,
        }
    }
}

/// The status of some jobs at one moment, numbered from 0. It never changes, so threads may share
/// it. Its strings last until it is freed. A NULL report or an index past its end gives 0 or NULL.
pub struct joblock_report(Vec<Job>);

struct Job {
    status: Status,
    name: CString,
    json: CString,
}

pub(crate) fn report_of(statuses: Vec<Status>) -> joblock_report {
    let job = |status: Status| Job {
        name: border::c_string(&status.name),
        json: border::c_string(&status.to_json()),
        status,
    };
    joblock_report(statuses.into_iter().map(job).collect())
}

unsafe fn job<'a>(report: *const joblock_report, index: usize) -> Option<&'a Job> {
    unsafe { report.as_ref() }?.0.get(index)
}

/// Puts a report on one job in `report`. Looking takes no lock, so it never makes a real run skip.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_status(
    name: *const c_char,
    options: *const joblock_options,
    report: *mut *mut joblock_report,
) -> joblock_result {
    unsafe {
        border::create(report, || {
            let (name, options) = (border::name(name)?, options::get(options)?);
            let status = joblock::status(name, &options)?;
            Ok(report_of(vec![status]))
        })
    }
}

/// Puts a report on every job in the store, by name, in `report`. A record that cannot be read is
/// left out, with a warning.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_statuses(
    options: *const joblock_options,
    report: *mut *mut joblock_report,
) -> joblock_result {
    unsafe {
        border::create(report, || {
            let options = options::get(options)?;
            Ok(report_of(host::readable_statuses(&options)?))
        })
    }
}

/// How many jobs there are in the report.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_report_count(report: *const joblock_report) -> usize {
    unsafe { report.as_ref() }.map_or(0, |report| report.0.len())
}

/// The job's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_report_name(
    report: *const joblock_report,
    index: usize,
) -> *const c_char {
    unsafe { job(report, index) }.map_or(std::ptr::null(), |job| job.name.as_ptr())
}

/// Where the job stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_report_state(
    report: *const joblock_report,
    index: usize,
) -> joblock_state {
    unsafe { job(report, index) }.map_or(JOBLOCK_NEVER, |job| job.status.status.into())
}

/// The pid of the present or last run, or 0 if it is unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_report_pid(report: *const joblock_report, index: usize) -> u32 {
    unsafe { job(report, index) }.and_then(|job| job.status.pid).unwrap_or(0)
}

/// The job's alerts, as `JOBLOCK_ALERT_` bits. Later versions may add bits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_report_alerts(report: *const joblock_report, index: usize) -> u32 {
    let Some(job) = (unsafe { job(report, index) }) else { return 0 };
    let raised = ALERT_BITS.iter().filter(|(alert, _)| job.status.alerts.contains(alert));
    raised.map(|(_, bit)| bit).sum()
}

/// The job's whole status, as the line that `joblock status --json` prints.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_report_json(
    report: *const joblock_report,
    index: usize,
) -> *const c_char {
    unsafe { job(report, index) }.map_or(std::ptr::null(), |job| job.json.as_ptr())
}

/// Frees a report, or does nothing to NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_report_free(report: *mut joblock_report) {
    drop(unsafe { border::reclaim(report) });
}

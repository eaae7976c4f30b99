//! Choosing the one process that tells somebody of an alert, and the one that tells of its end.

use std::mem::replace;

use crate::api::monitor;
use crate::side::notes::Tally;
use crate::{Alert, Options, Result, Status, side};

/// True for the first caller since the last success. For [`Alert::Stalled`] and [`Alert::Crashed`],
/// true for the first caller about that very run.
pub fn raise_alert(status: &Status, alert: Alert, options: &Options) -> Result<bool> {
    let run = status.started;
    match alert {
        Alert::Stalled => change_tally(status.job_name(), options, |tally| {
            replace(&mut tally.alerted_of_stall, run) != run
        }),
        Alert::Crashed => change_tally(&status.lock_name, options, |tally| {
            replace(&mut tally.alerted_of_crash, run) != run
        }),
        Alert::Failed | Alert::Overdue => change_tally(status.job_name(), options, |tally| {
            // The success that ended the last outage may have run no hook.
            let told = tally.alerted_of_failure;
            let is_new = told.is_none() || told < status.last_success;
            if is_new {
                tally.alerted_of_failure = Some(status.now);
            }
            is_new
        }),
    }
}

/// True for the first caller since an alert was raised.
pub fn clear_alerts(name: &str, options: &Options) -> Result<bool> {
    change_tally(name, options, |tally| {
        let alerts = [tally.alerted_of_stall.take(), tally.alerted_of_failure.take()];
        alerts != [None, None]
    })
}

/// `change` answers whether it has changed anything, and so does this.
fn change_tally(
    name: &str,
    options: &Options,
    change: impl Fn(&mut Tally) -> bool,
) -> Result<bool> {
    let mut has_changed = false;
    side::update(&mut *monitor::open(&[], options)?, name, |old: Option<Tally>| {
        let existed = old.is_some();
        let mut tally = old.unwrap_or_default();
        has_changed = change(&mut tally);
        (existed || has_changed).then_some(tally)
    })?;
    Ok(has_changed)
}

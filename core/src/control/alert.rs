//! Choosing the one process that tells somebody of an alert, and the one that tells of its end.

use crate::side::notes::Tally;
use crate::{Alert, Options, Result, Status, monitor, side};

/// True for the first caller since the last success, or for [`Alert::Stalled`] the first for this
/// holder.
pub fn raise_alert(status: &Status, alert: Alert, options: &Options) -> Result<bool> {
    change(status.job_name(), options, |tally| match alert {
        Alert::Stalled => {
            std::mem::replace(&mut tally.alerted_of_stall, status.started) != status.started
        }
        _ => {
            // The success that ended the last outage may have run no hook.
            let is_new = tally.alerted_of_failure.is_none()
                || tally.alerted_of_failure < status.last_success;
            if is_new {
                tally.alerted_of_failure = Some(status.now);
            }
            is_new
        }
    })
}

/// True for the first caller since an alert was raised.
pub fn clear_alerts(name: &str, options: &Options) -> Result<bool> {
    change(name, options, |tally| {
        let was_stalled = tally.alerted_of_stall.take().is_some();
        tally.alerted_of_failure.take().is_some() || was_stalled
    })
}

fn change(name: &str, options: &Options, has_changed: impl Fn(&mut Tally) -> bool) -> Result<bool> {
    let mut changed = false;
    side::update(&mut *monitor::open(&[name], options)?, name, |old: Option<Tally>| {
        let existed = old.is_some();
        let mut tally = old.unwrap_or_default();
        changed = has_changed(&mut tally);
        (existed || changed).then_some(tally)
    })?;
    Ok(changed)
}

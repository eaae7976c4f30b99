//! Choosing the one process that tells somebody of an alert, and the one that tells of its end.

use crate::model::notes::Tally;
use crate::store::Session;
use crate::{Alert, Result, Status};

/// Answers whether nobody has been told of it yet.
pub fn raise(session: &mut dyn Session, status: &Status, alert: Alert) -> Result<bool> {
    let name = if alert == Alert::Crashed { &status.lock_name } else { status.job_name() };
    change_tally(session, name, |tally| match alert {
        Alert::Stalled => tally.alerted_of_stall = status.started,
        Alert::Crashed => tally.alerted_of_crash = status.started,
        Alert::Failed | Alert::Overdue | Alert::Missed => {
            // The success that ended the last outage may have run no hook.
            let told = tally.alerted_of_failure;
            if told.is_none() || told < status.last_success {
                tally.alerted_of_failure = Some(status.now);
            }
        }
    })
}

/// Answers whether somebody had been told of an alert.
pub fn clear(session: &mut dyn Session, name: &str) -> Result<bool> {
    change_tally(session, name, |tally| {
        tally.alerted_of_stall = None;
        tally.alerted_of_failure = None;
    })
}

/// Answers whether `change` has changed anything.
fn change_tally(
    session: &mut dyn Session,
    name: &str,
    change: impl Fn(&mut Tally),
) -> Result<bool> {
    let mut has_changed = false;
    session.change_note(name, |old: Option<Tally>, _| {
        let mut new = old.clone().unwrap_or_default();
        change(&mut new);
        has_changed = new != old.clone().unwrap_or_default();
        if has_changed { Some(new) } else { old }
    })?;
    Ok(has_changed)
}

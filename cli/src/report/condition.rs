//! How a job is doing, in the words and the order that `status` and `report` share.

use joblock::{Alert, State, Status};

/// A hung run comes first, because it also keeps every later run out.
pub const WORST_FIRST: [Alert; 5] =
    [Alert::Stalled, Alert::Crashed, Alert::Failed, Alert::Missed, Alert::Overdue];

pub fn wants_attention(job: &Status) -> bool {
    !job.alerts.is_empty() || doubt(job).is_some()
}

/// Why a job may be in trouble that no alert tells of.
pub fn doubt(job: &Status) -> Option<&str> {
    if job.record_is_missing() {
        Some("its record has gone")
    } else if job.cannot_start() {
        Some("it cannot start, since its pause or period cannot be read")
    } else {
        job.blind_spot()
    }
}

/// All that is true of a job, the most pressing first. There is at least one word.
pub fn words(job: &Status) -> Vec<&'static str> {
    let alerts = WORST_FIRST.into_iter().filter(|alert| job.alerts.contains(alert));
    let mut words: Vec<_> = alerts.map(Alert::as_str).collect();
    if job.status == State::Running && !job.alerts.contains(&Alert::Stalled) {
        words.push(State::Running.as_str());
    }
    if job.is_paused() {
        words.push("paused");
    }
    if words.is_empty() {
        words.push(job.status.as_str());
    }
    words
}

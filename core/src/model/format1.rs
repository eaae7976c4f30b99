//! Reading format 1, where it differs from today's.
//!
//! Its record had fewer keys, and the rest were in a note called `details`. In a database, a job's
//! history and output were each one value, with the lines that the side files still have.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::json;
use crate::{Record, State};

/// The name of the note.
pub const DETAILS: &str = "details";
const NEWER_KEYS: [&str; 4] = ["slot", "job_pid", "failing_since", "last_failure"];

#[derive(Default, Deserialize)]
struct Details {
    slot: Option<u32>,
    job: Option<JobProcess>,
    failing: Option<Failing>,
}

#[derive(Deserialize)]
struct JobProcess {
    pid: u32,
    /// The start of the run that this is about.
    started: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Failing {
    since: Timestamp,
    latest: Option<Timestamp>,
    /// The success after which these failures came.
    last_success: Option<Timestamp>,
}

pub fn is_format_of(record: &Record) -> bool {
    record.joblock == Some(1)
}

/// Reads a record that may carry a hand-written stamp's key with a name that is now joblock's own.
/// `None` if the text is no such record.
pub fn record(text: &str) -> Option<serde_json::Result<Record>> {
    if !text.starts_with(r#"{"joblock":1,"#) || !NEWER_KEYS.iter().any(|key| text.contains(key)) {
        return None;
    }
    let mut keys: Map<String, Value> = serde_json::from_str(text).ok()?;
    for key in NEWER_KEYS {
        if let Some(value) = keys.remove(key) {
            keys.insert(format!("stamp_{key}"), value);
        }
    }
    Some(serde_json::from_value(keys.into()))
}

/// Completes a record of format 1 with its `details`.
pub fn add_details(record: &mut Record, details: &[u8]) {
    let details: Details = serde_json::from_slice(json::trim(details)).unwrap_or_default();
    let has_earlier_failures = record.failures > u64::from(record.status == State::Failed);
    let failing = details.failing.filter(|failing| failing.last_success == record.last_success);
    let failing = failing.filter(|_| has_earlier_failures);
    record.slot = details.slot;
    record.job_pid = details.job.filter(|job| job.started == record.started).map(|job| job.pid);
    record.failing_since = failing.as_ref().map(|failing| failing.since);
    record.last_failure = match record.status {
        State::Failed => record.finished,
        _ => failing.and_then(|failing| failing.latest),
    };
}

#[cfg(test)]
mod tests {
    use crate::model::content::Content;

    #[test]
    fn a_stamps_key_does_not_become_ours() {
        let text = br#"{"joblock":1,"status":"complete","run":7,"slot":"night"}"#;
        let record = Content::parse(text, true).into_record().unwrap();
        assert_eq!((record.run, record.slot), (Some(7), None));
        assert_eq!(record.unknown["stamp_slot"], "night");
    }
}

//! A job's status: its record, corrected by who really holds the lock.

pub mod fields;
mod message;
pub mod slots;
mod words;

use std::ops::{Deref, Not};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

pub use self::words::{Alert, Refusal};
use crate::model::record::{Content, json};
use crate::side::Sides;
use crate::side::notes::{Details, Paused, Tally};
use crate::store::{Holder, Look};
use crate::{Error, Options, Record, Result, State};

/// What is known of a job at one moment. It dereferences to its [`Record`].
///
/// While the job is running, `pid`, `host` and `started` are the present holder's, or absent if
/// the holder is unknown.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Status {
    #[serde(flatten)]
    record: Record,
    /// The lock file, or the database's URL without its password.
    pub path: String,
    /// What wants attention.
    pub alerts: Vec<Alert>,
    /// How many runs have been refused as busy, in all.
    pub skipped: u64,
    /// When the first run that failed or crashed since the last success started.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::time")]
    pub failing_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Not::not")]
    paused: bool,
    /// When the job's pause ends. A pause may also have no end: see [`is_paused`](Self::is_paused).
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::time")]
    pub paused_until: Option<Timestamp>,
    /// Why it is paused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause_reason: Option<String>,
    /// Who paused it, as `user@host`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_by: Option<String>,
    /// The process that `joblock run` started. The record's `pid` is the wrapper's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_pid: Option<u32>,
    /// Which of the job's slots this is, if it has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<u32>,
    /// The processes that keep the lock, if the one that took it has gone and they can be seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holders: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal: Option<Refusal>,
    #[serde(skip)]
    holder: Holder,
    /// The name that the job's lock goes by, which a copied record may not have.
    #[serde(skip)]
    pub(crate) lock_name: String,
    /// What is wrong with the way that the job is stored.
    #[serde(skip)]
    pub(crate) warnings: Vec<String>,
    /// The time of the look, by the store's clock.
    #[serde(skip)]
    pub(crate) now: Timestamp,
    #[serde(skip)]
    failed_at: Option<Timestamp>,
}

impl Deref for Status {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl Status {
    pub(crate) fn judge(look: Look, options: &Options) -> Result<Self> {
        let Look { name, path, content, holder, heirs, sides, now } = look;
        let mut warnings = Vec::new();
        let mut record = match content {
            Content::Damaged(cause) if !holder.exists() => {
                return Err(Error::store("read the damaged record in", path, cause));
            }
            Content::Foreign => {
                warnings.push(format!("cannot read {path}: it holds data that is not a record"));
                Record::default()
            }
            Content::Stamp(stamp) if !holder.exists() && stamp.status == State::Never => {
                Record::default()
            }
            Content::Record(record) if holder == Holder::Nobody => record.unheld(),
            content => content.into_record().unwrap_or_default(),
        };
        let details = sides.readable::<Details>().unwrap_or_default();
        let (failing_since, failed_at) =
            (details.failing_since(&record), details.failed_at(&record));
        if holder.exists() {
            (record.status, record.finished) = (State::Running, None);
        }
        if holder.exists() && holder != Holder::Recorded {
            (record.pid, record.host, record.started) = (None, None, None);
        }
        if record.name.is_empty() {
            record.name.clone_from(&name);
        }
        record.unknown.clear();
        warnings.extend(warnings_of(&record, &path, &sides));

        let pause = Paused::of(&sides).filter(|pause| pause.is_on(now));
        let mut status = Self {
            path,
            alerts: Vec::new(),
            skipped: sides.readable::<Tally>().map_or(0, |tally| tally.skipped),
            failing_since,
            paused: pause.is_some(),
            paused_until: pause.as_ref().and_then(|pause| pause.until),
            pause_reason: pause.as_ref().and_then(|pause| pause.reason.clone()),
            paused_by: pause.map(|pause| pause.by),
            job_pid: details.job_pid(&record).filter(|_| record.status == State::Running),
            slot: details.slot,
            holders: heirs,
            refusal: None,
            holder,
            lock_name: name,
            warnings,
            now,
            failed_at,
            record: record.with_limits(options),
        };
        status.alerts = Alert::ALL.into_iter().filter(|&alert| status.deserves(alert)).collect();
        Ok(status)
    }

    /// A refusal is no error, whatever has happened to the record.
    pub(crate) fn of_refusal(mut look: Look, refusal: Refusal, options: &Options) -> Result<Self> {
        if matches!(look.content, Content::Damaged(_)) {
            look.content = Content::Blank;
        }
        Ok(Self { refusal: Some(refusal), ..Self::judge(look, options)? })
    }

    fn deserves(&self, alert: Alert) -> bool {
        let exceeds = |since: Option<Timestamp>, limit: Option<Duration>| {
            since.zip(limit).is_some_and(|(since, limit)| self.age(since) > limit)
        };
        match alert {
            Alert::Failed => self.failures > 0 || self.status == State::Failed,
            Alert::Crashed => self.status == State::Crashed,
            Alert::Stalled => {
                self.status == State::Running && exceeds(self.started, self.stalled_after)
            }
            Alert::Overdue => {
                // A hand-written stamp keeps no history: its one run has to stand for it.
                let only_run = self.finished.or(self.started);
                exceeds(self.last_success.or(self.first_started).or(only_run), self.overdue_after)
            }
        }
    }

    /// How long before the look `time` was, by the store's clock. A time in the future is zero.
    pub fn age(&self, time: Timestamp) -> Duration {
        self.now.duration_since(time).try_into().unwrap_or_default()
    }

    /// How long the last run took, or the present one has taken so far.
    pub fn duration(&self) -> Option<Duration> {
        let end = if self.status == State::Running { self.now } else { self.finished? };
        Some(end.duration_since(self.started?).try_into().unwrap_or_default())
    }

    /// The record's `failures`, and one more for a crash that no run has counted yet. Failures
    /// that a success in another slot has cleared are not counted.
    pub fn failures_in_a_row(&self) -> u64 {
        let failures = if self.alerts.contains(&Alert::Failed) { self.failures } else { 0 };
        failures.saturating_add((self.status == State::Crashed).into())
    }

    /// Why the run that was given this status did not start. `None` for a mere look.
    pub fn refusal(&self) -> Option<Refusal> {
        self.refusal
    }

    /// Whether new runs are refused for now.
    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// Whether the job is running and its record has been deleted, so that no alert can be raised.
    pub fn record_is_missing(&self) -> bool {
        self.holder == Holder::Erased
    }

    /// The status as one line of JSON.
    pub fn to_json(&self) -> String {
        json::line_of(self)
    }
}

fn warnings_of(record: &Record, path: &str, sides: &Sides) -> Vec<String> {
    let mut warnings: Vec<_> = sides.errors().map(Error::to_string).collect();
    if cfg!(target_os = "linux") && record.marked == Some(false) {
        warnings.push(format!(
            "the last run could not mark the directory of {path}, \
             so deleting that file would let in a second run"
        ));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUNNING: &str = r#"{"joblock":1,"name":"job","status":"running","pid":7,
        "started":"2024-01-01T10:00:00Z","first_started":"2024-01-01T08:00:00Z",
        "stalled_after":3600,"overdue_after":14400}"#;

    fn judged(text: &str, holder: Holder, time: &str) -> Status {
        let content = Content::parse(text.as_bytes(), true);
        let now = format!("2024-01-01T{time}Z").parse().unwrap();
        let look = Look { content, ..Look::blank("job", "job.lock".into(), holder, now) };
        Status::judge(look, &Options::new()).unwrap()
    }

    #[test]
    fn the_holder_corrects_the_record() {
        for (text, holder, state, pid) in [
            (RUNNING, Holder::Recorded, State::Running, Some(7)),
            (RUNNING, Holder::Unknown, State::Running, None),
            (RUNNING, Holder::Unseen, State::Running, Some(7)),
            (RUNNING, Holder::Nobody, State::Crashed, Some(7)),
            ("42", Holder::Recorded, State::Running, Some(42)),
            ("42", Holder::Nobody, State::Never, None),
            (r#"{"status":"running"}"#, Holder::Nobody, State::Running, None),
            ("data", Holder::Unknown, State::Running, None),
            ("", Holder::Nobody, State::Never, None),
        ] {
            let status = judged(text, holder, "10:00:01");
            assert_eq!((status.status, status.pid), (state, pid), "{text} {holder:?}");
        }
    }

    #[test]
    fn alerts_come_with_time() {
        let alerts = |time| judged(RUNNING, Holder::Recorded, time).alerts;
        assert_eq!(alerts("11:00:00"), []);
        assert_eq!(alerts("11:00:01"), [Alert::Stalled]);
        assert_eq!(alerts("12:00:01"), [Alert::Stalled, Alert::Overdue]);
    }

    #[test]
    fn a_clock_that_steps_back_gives_no_negative_age() {
        let status = judged(RUNNING, Holder::Recorded, "07:00:00");
        assert_eq!((status.duration(), status.alerts.len()), (Some(Duration::ZERO), 0));
    }
}

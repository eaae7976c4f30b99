//! A job's status: its record, corrected by who really holds the lock.

use std::ops::Deref;
use std::time::Duration;

use jiff::Timestamp;

use crate::record::{Content, format_time};
use crate::store::{Holder, Look};
use crate::{Error, Options, Record, Result, State, text};

/// Something about a job that wants attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alert {
    /// A run has failed, and none has succeeded since.
    Failed,
    /// The last run ended without a word.
    Crashed,
    /// The present run is older than `stalled_after`.
    Stalled,
    /// There has been no success for `overdue_after`.
    Overdue,
}

impl Alert {
    /// Every alert, in the order that a status lists them.
    pub const ALL: [Self; 4] = [Self::Failed, Self::Crashed, Self::Stalled, Self::Overdue];

    /// The word for it in a status.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::Stalled => "stalled",
            Self::Overdue => "overdue",
        }
    }
}

/// What is known of a job at one moment. It dereferences to its [`Record`].
///
/// While the job is running, `pid`, `host` and `started` are the present holder's, or absent if
/// the holder is unknown.
#[derive(Debug, Clone, PartialEq)]
pub struct Status {
    record: Record,
    /// The lock file, or the database's URL without its password.
    pub path: String,
    /// What wants attention.
    pub alerts: Vec<Alert>,
    /// The time of the look, by the store's clock.
    now: Timestamp,
}

impl Deref for Status {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl Status {
    pub(crate) fn judge(look: Look, options: &Options) -> Result<Self> {
        let Look { name, path, content, holder, now } = look;
        let mut record = match (content, holder) {
            (Content::Damaged(cause), Holder::Nobody | Holder::Unseen) => {
                return Err(Error::store("read the damaged record in", path, cause));
            }
            (Content::Record(record), Holder::Nobody) if record.status == State::Running => {
                Record { status: State::Crashed, ..record }
            }
            (Content::Stamp(stamp), Holder::Nobody | Holder::Unseen)
                if stamp.status == State::Never =>
            {
                Record::default()
            }
            (content, _) => content.into_record().unwrap_or_default(),
        };
        if holder.exists() {
            (record.status, record.finished) = (State::Running, None);
        }
        if holder == Holder::Unknown {
            (record.pid, record.host, record.started) = (None, None, None);
        }
        if record.name.is_empty() {
            record.name = name;
        }
        let mut status =
            Self { record: record.with_limits(options), path, alerts: Vec::new(), now };
        status.alerts = Alert::ALL.into_iter().filter(|&alert| status.deserves(alert)).collect();
        Ok(status)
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

    /// The record's `failures`, and one more for a crash that no run has counted yet.
    pub fn failures_in_a_row(&self) -> u64 {
        self.failures.saturating_add((self.status == State::Crashed).into())
    }

    /// The line that tells a refused run who holds the lock, and since when.
    pub fn busy_message(&self) -> String {
        let process = self.pid.map(|pid| match &self.host {
            Some(host) => format!("pid {pid} on {host}"),
            None => format!("pid {pid}"),
        });
        let since = self.started.map(|time| {
            format!(", started {} ago at {}", text::age(self.age(time)), format_time(time))
        });
        let holder =
            process.unwrap_or_else(|| "holder unknown".into()) + &since.unwrap_or_default();
        text::printable(&format!("\"{}\" is already running ({holder})", self.name)).into_owned()
    }

    /// The status as one line of JSON.
    pub fn to_json(&self) -> String {
        let alerts: Vec<_> = self.alerts.iter().map(|alert| alert.as_str()).collect();
        let object = self.record.to_object().value("path", Some(&self.path));
        let json = object.value("alerts", Some(alerts)).close();
        let json = String::from_utf8(json).expect("JSON is text");
        text::escape_unprintable(&json, |c| format!("\\u{:04x}", u32::from(c))).into_owned()
    }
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
        let look = Look { name: "job".into(), path: "job.lock".into(), content, holder, now };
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

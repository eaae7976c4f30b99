//! The record of a job's runs, and how each start and ending changes it.

mod content;
pub(crate) mod json;
mod stamp;

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::content::{Content, SIGNATURE, trim};
use crate::model::clock::to_the_millisecond;
use crate::text::format_time;
use crate::{Options, sys};

/// The most bytes that a record takes, with its newline.
pub(crate) const LIMIT: usize = 4096;
pub(crate) const VERSION: u32 = 1;

/// Where a job stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// The lock is held.
    Running,
    /// The last run succeeded.
    Complete,
    /// The last run failed, and said so.
    Failed,
    /// The last run ended without a word. Only a status says this; a record says `Running`.
    #[serde(skip_deserializing)]
    Crashed,
    /// There is no record. Only a status says this.
    #[default]
    #[serde(skip_deserializing)]
    Never,
}

impl State {
    /// The word for it in records and statuses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Complete => "complete",
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::Never => "never",
        }
    }
}

/// What a store keeps about a job. The fields are the keys of its JSON, in order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The format version. A hand-written stamp has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joblock: Option<u32>,
    /// The job's name.
    #[serde(default)]
    pub name: String,
    /// Where the job stands.
    pub status: State,
    /// The process that took the lock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The host that it ran on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Counts runs, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<u64>,
    /// When the run started.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::time")]
    pub started: Option<Timestamp>,
    /// When the run finished.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::time")]
    pub finished: Option<Timestamp>,
    /// Why the latest finished run failed. It is kept while the next one runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The exit code that goes with `error`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// Failed or crashed runs since the last success. A crash is counted by the next run.
    #[serde(default)]
    pub failures: u64,
    /// When the last complete run finished, or the present one last passed a checkpoint.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::time")]
    pub last_success: Option<Timestamp>,
    /// When the first run started, until there is a `last_success`.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::time")]
    pub first_started: Option<Timestamp>,
    /// A run older than this is stalled.
    #[serde(skip_serializing_if = "Option::is_none", default, with = "json::seconds")]
    pub stalled_after: Option<Duration>,
    /// No success for this long is overdue.
    #[serde(skip_serializing_if = "Option::is_none", default, with = "json::seconds")]
    pub overdue_after: Option<Duration>,
    /// `Some(false)` if the run could not mark its directory, so that monitors may not see its lock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marked: Option<bool>,
    /// The keys of a later release, or of a hand-written stamp, which are carried along.
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

/// Why a run failed.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Failure {
    pub error: String,
    pub exit_code: Option<i64>,
}

impl Failure {
    pub fn of_exit(code: i64) -> Self {
        Self { error: format!("exit code {code}"), exit_code: Some(code) }
    }

    pub fn is_only_a_code(&self) -> bool {
        self.exit_code.is_some_and(|code| *self == Self::of_exit(code))
    }
}

impl Record {
    /// The record of the run that process `pid` starts `now`, after this one.
    pub(crate) fn next(mut self, name: &str, options: &Options, pid: u32, now: Timestamp) -> Self {
        if matches!(self.status, State::Running | State::Crashed) {
            self.failures = self.failures.saturating_add(1);
            self.error = Some(self.crash_report());
            self.exit_code = None;
        }
        let now = to_the_millisecond(now);
        Self {
            joblock: Some(VERSION),
            name: name.to_owned(),
            status: State::Running,
            pid: Some(pid),
            host: Some(sys::host_name().to_owned()),
            run: Some(self.run.unwrap_or(0).saturating_add(1)),
            started: Some(now),
            finished: None,
            first_started: self.last_success.is_none().then(|| self.first_started.unwrap_or(now)),
            marked: None,
            ..self
        }
        .with_limits(options)
    }

    /// This record with the alert limits that `options` sets. An infinite limit is none.
    pub(crate) fn with_limits(mut self, options: &Options) -> Self {
        let finite = |limit: &Duration| *limit != Duration::MAX;
        self.stalled_after = options.stalled_after.or(self.stalled_after).filter(finite);
        self.overdue_after = options.overdue_after.or(self.overdue_after).filter(finite);
        self
    }

    /// The record of this run once it has ended.
    pub(crate) fn ended(self, failure: Option<&Failure>, now: Timestamp) -> Self {
        let finished = Some(to_the_millisecond(now));
        match failure {
            None => Self { status: State::Complete, finished, ..self.succeeded(now) },
            Some(failure) => Self {
                status: State::Failed,
                finished,
                error: Some(failure.error.clone()),
                exit_code: failure.exit_code,
                failures: self.failures.saturating_add(1),
                ..self
            },
        }
    }

    /// The record of this run once it has done its work, or a piece of it.
    pub(crate) fn succeeded(self, now: Timestamp) -> Self {
        let last_success = Some(to_the_millisecond(now));
        Self {
            last_success,
            failures: 0,
            error: None,
            exit_code: None,
            first_started: None,
            ..self
        }
    }

    /// What this record means when nobody holds the lock.
    pub(crate) fn unheld(self) -> Self {
        match self.status {
            State::Running if self.joblock.is_some() => Self { status: State::Crashed, ..self },
            _ => self,
        }
    }

    /// Whether both describe one run, at whatever stage and under whatever pid.
    pub(crate) fn is_same_run(&self, other: &Self) -> bool {
        (self.run, self.started) == (other.run, other.started)
    }

    fn crash_report(&self) -> String {
        let pid = self.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
        match self.started {
            Some(started) => format!("the run started at {}{pid} crashed", format_time(started)),
            None => format!("the previous run{pid} crashed"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn start(previous: Record, second: i64) -> Record {
        previous.next("job", &Options::new(), 7, at(second))
    }

    #[test]
    fn a_failure_is_carried_until_a_success() {
        let failure = Failure { error: "no route".into(), exit_code: Some(3) };
        let retry = start(start(Record::default(), 10).ended(Some(&failure), at(11)), 20);
        assert_eq!((retry.run, retry.failures, retry.exit_code), (Some(2), 1, Some(3)));
        assert_eq!((retry.first_started, retry.finished), (Some(at(10)), None));

        let later = start(retry.ended(None, at(21)), 30);
        assert_eq!((later.failures, later.error, later.exit_code), (0, None, None));
        assert_eq!((later.first_started, later.last_success), (None, Some(at(21))));
    }

    #[test]
    fn running_left_behind_counts_as_a_crash() {
        let next = start(start(Record::default(), 10), 20);
        assert_eq!(next.failures, 1);
        assert_eq!(
            next.error.unwrap(),
            "the run started at 1970-01-01T00:00:10.000Z (pid 7) crashed"
        );
    }

    #[test]
    fn limits_are_kept_until_infinity_clears_them() {
        let options =
            Options::new().stalled_after(Duration::from_secs(5)).overdue_after(Duration::MAX);
        let first = Record::default().next("job", &options, 7, at(10));
        assert_eq!(
            (first.stalled_after, first.overdue_after),
            (Some(Duration::from_secs(5)), None)
        );
        let by_hand = start(first, 20);
        assert_eq!(by_hand.stalled_after, Some(Duration::from_secs(5)));
        let options = Options::new().stalled_after(Duration::MAX);
        assert_eq!(by_hand.next("job", &options, 7, at(30)).stalled_after, None);
    }
}

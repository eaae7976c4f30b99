//! The record of a job's runs, and how each start and ending changes it.

use std::borrow::Cow;
use std::ops::Not;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::clock::to_the_millisecond;
use super::json;
use super::limits::Limits;
use crate::text::format_time;

/// The most bytes that a record takes, with its newline.
pub(crate) const LIMIT: usize = 4096;

/// Where a job stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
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
    /// Which of the job's slots this is, if it has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<u32>,
    /// Where the job stands.
    pub status: State,
    /// The process that took the lock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The process that `joblock run` started, while it runs. `pid` is then the wrapper's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_pid: Option<u32>,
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
    /// When the first of those failures started.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::time")]
    pub failing_since: Option<Timestamp>,
    /// When the latest failure finished, or was found to have crashed. A success leaves it.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::time")]
    pub(crate) last_failure: Option<Timestamp>,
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
    /// Whether the run is on one thread of a process that has other work, which a signal would end.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) threaded: bool,
    /// Whether the work asks if it should stop.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) polls_for_stop: bool,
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
}

impl Record {
    /// The record of the run that a process starts `now` in this slot, after this one.
    pub(crate) fn next(
        self,
        name: &str,
        slot: u32,
        (pid, host): (u32, &str),
        now: Timestamp,
    ) -> Self {
        let now = to_the_millisecond(now);
        let last = match self.status {
            State::Running | State::Crashed => {
                let crash = Failure { error: self.crash_report(), exit_code: None };
                self.failed(&crash, now)
            }
            _ => self.with_start_of_failures(),
        };
        Self {
            joblock: Some(json::VERSION),
            name: name.to_owned(),
            // A job may also be run under its slot's own name.
            slot: if slot > 1 { Some(slot) } else { last.slot },
            status: State::Running,
            pid: Some(pid),
            job_pid: None,
            host: Some(host.to_owned()),
            run: Some(last.run.unwrap_or(0).saturating_add(1)),
            started: Some(now),
            finished: None,
            first_started: last.last_success.is_none().then(|| last.first_started.unwrap_or(now)),
            marked: None,
            threaded: false,
            polls_for_stop: false,
            ..last
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits { stalled_after: self.stalled_after, overdue_after: self.overdue_after }
    }

    /// This record with the limits that are `given` in place of its own. An infinite one is none.
    pub(crate) fn with_limits(self, given: Limits) -> Self {
        let Limits { stalled_after, overdue_after } = given.over(self.limits());
        let finite = |limit: Option<Duration>| limit.filter(|limit| *limit != Duration::MAX);
        Self { stalled_after: finite(stalled_after), overdue_after: finite(overdue_after), ..self }
    }

    /// The record of this run once it has ended.
    pub(crate) fn ended(self, failure: Option<&Failure>, now: Timestamp) -> Self {
        let now = to_the_millisecond(now);
        let ended = match failure {
            None => Self { status: State::Complete, ..self.succeeded(now) },
            Some(failure) => self.failed(failure, now),
        };
        Self { finished: Some(now), job_pid: None, threaded: false, polls_for_stop: false, ..ended }
    }

    /// The record of this run once it has done its work, or a piece of it.
    pub(crate) fn succeeded(self, now: Timestamp) -> Self {
        Self {
            last_success: Some(to_the_millisecond(now)),
            failures: 0,
            failing_since: None,
            error: None,
            exit_code: None,
            first_started: None,
            ..self
        }
    }

    /// The record of a daemon's run once a piece of its work has failed.
    pub(crate) fn failed_and_running(self, failure: &Failure, now: Timestamp) -> Self {
        Self { status: State::Running, ..self.failed(failure, to_the_millisecond(now)) }
    }

    fn failed(self, failure: &Failure, now: Timestamp) -> Self {
        let failed = Self {
            status: State::Failed,
            error: Some(failure.error.clone()),
            exit_code: failure.exit_code,
            failures: self.failures.saturating_add(1),
            last_failure: Some(now),
            ..self
        };
        failed.with_start_of_failures()
    }

    /// If this run is the first since a success to end badly, the failures began with it.
    pub(crate) fn with_start_of_failures(mut self) -> Self {
        if matches!(self.status, State::Failed | State::Crashed) {
            self.failing_since = self.failing_since.or(self.started.max(self.last_success));
            self.last_failure = self.last_failure.or(self.finished);
        }
        self
    }

    /// What this record means when nobody holds the lock.
    pub(crate) fn unheld(self) -> Self {
        match self.status {
            State::Running if self.joblock.is_some() => Self { status: State::Crashed, ..self },
            _ => self,
        }
    }

    /// The JSON, which leaves room for a newline within [`LIMIT`].
    pub(crate) fn to_json(&self) -> Vec<u8> {
        let json = json::bytes_of(self);
        if json.len() < LIMIT { json } else { json::bytes_of(&self.fitted()) }
    }

    /// This record with its error text cut as far as it must be.
    pub(crate) fn fitted(&self) -> Cow<'_, Self> {
        let fits = |record: &Self| json::bytes_of(record).len() < LIMIT;
        let Some(error) = self.error.as_ref().filter(|_| !fits(self)) else {
            return Cow::Borrowed(self);
        };
        let cut_at = |end: usize| {
            let error = Some(format!("{}…", &error[..error.floor_char_boundary(end)]));
            Self { error, ..self.clone() }
        };
        // A byte of text takes one to six in JSON, so search for the longest start that fits.
        let ends: Vec<usize> = (1..LIMIT).collect();
        Cow::Owned(cut_at(ends.partition_point(|&end| fits(&cut_at(end)))))
    }

    /// Whether both describe one run, at whatever stage and under whatever pid.
    pub(crate) fn is_same_run(&self, other: &Self) -> bool {
        (self.run, self.started) == (other.run, other.started)
    }

    /// Whether its error is what the run after a crash has written of that.
    pub(crate) fn last_failure_was_a_crash(&self) -> bool {
        let is_report = |error: &String| error.starts_with("the ") && error.ends_with(" crashed");
        self.exit_code.is_none() && self.error.as_ref().is_some_and(is_report)
    }

    fn crash_report(&self) -> String {
        let pid = match (self.pid, &self.host) {
            (Some(pid), Some(host)) => format!(" (pid {pid} on {host})"),
            (Some(pid), None) => format!(" (pid {pid})"),
            (None, _) => String::new(),
        };
        match self.started {
            Some(started) => format!("the run started at {}{pid} crashed", format_time(started)),
            None => format!("the previous run{pid} crashed"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn start(previous: Record, second: i64) -> Record {
        previous.next("job", 1, (7, "web1"), at(second))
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
            "the run started at 1970-01-01T00:00:10.000Z (pid 7 on web1) crashed"
        );
    }

    #[test]
    fn limits_are_kept_until_infinity_clears_them() {
        let (five, infinity) = (Some(Duration::from_secs(5)), Some(Duration::MAX));
        let given = Limits { stalled_after: five, overdue_after: infinity };
        let by_hand = start(Record::default().with_limits(given), 20);
        assert_eq!((by_hand.stalled_after, by_hand.overdue_after), (five, None));
        let given = Limits { stalled_after: infinity, overdue_after: None };
        assert_eq!(by_hand.with_limits(given).stalled_after, None);
    }

    #[test]
    fn a_record_is_written_as_it_was_read() {
        let json = r#"{"joblock":2,"name":"backup","status":"failed","pid":4242,"host":"web1","run":18,"started":"2026-10-26T23:00:00.120Z","finished":"2026-10-26T23:04:10.000Z","error":"Could not connect","exit_code":3,"failures":2,"last_success":"2026-10-24T23:41:07.002Z","stalled_after":7200,"overdue_after":0.5,"marked":false,"later":[1,{"a":null}]}"#;
        let record: Record = serde_json::from_str(json).unwrap();
        assert_eq!(String::from_utf8(record.to_json()).unwrap(), json);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_error_is_cut_to_fit(piece in r#"[a"\\\x00\nя😀]{1,9}"#, times in 0..3000usize) {
            let error = piece.repeat(times);
            let record = Record { name: "\"".repeat(512), error: Some(error.clone()), ..Record::default() };
            let json = record.to_json();
            prop_assert!(json.len() < LIMIT);
            let read: serde_json::Value = serde_json::from_slice(&json).unwrap();
            match read["error"].as_str().unwrap().strip_suffix('…') {
                Some(start) => prop_assert!(error.starts_with(start) && json.len() > LIMIT - 8),
                None => prop_assert_eq!(&read["error"], &error),
            }
        }
    }
}

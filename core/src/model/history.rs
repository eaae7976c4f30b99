//! A job's past runs, and how many of them are kept, with how much of their output.

use std::collections::HashSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::fields::{self, Field, Fields};
use super::json;
use crate::{Record, State};

/// So many of a job's latest runs are kept, whatever their age.
pub const FEWEST_KEPT_RUNS: usize = 100;
const MOST_RUNS: usize = 3000;
const RECENT: SignedDuration = SignedDuration::from_hours(48);
const OLDER_FAILURES: usize = 20;
/// Readers apply these rules too, so a store need drop the rest only once in this many runs.
const RUNS_BETWEEN_PRUNINGS: u64 = 2000;

/// How much of a run's output is kept.
pub const OUTPUT_TAIL: usize = 64 * 1024;
const ALL_OUTPUT: usize = (OLDER_FAILURES + 2) * OUTPUT_TAIL;
const OUTPUT_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);

/// A run that has ended.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct PastRun {
    /// Its number.
    pub run: Option<u64>,
    /// Complete, failed or crashed.
    #[serde(deserialize_with = "ending")]
    pub status: State,
    /// When it started.
    pub started: Option<Timestamp>,
    /// When it finished, unless it crashed.
    pub finished: Option<Timestamp>,
    /// The host that it ran on.
    pub host: Option<String>,
    /// The process that took the lock.
    pub pid: Option<u32>,
    /// The exit code of a run that failed.
    pub exit_code: Option<i64>,
    /// Why it failed.
    pub error: Option<String>,
    /// How many runs were refused as busy while it held the lock.
    #[serde(default)]
    pub skipped: u64,
    /// Its slot, if the job has several.
    pub slot: Option<u32>,
}

/// A run's number and start. They tell it from every other, even after the count has started again.
pub type RunId = (Option<u64>, Option<Timestamp>);

/// The end of what a run printed.
#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    /// The run's number and start.
    pub of: RunId,
    /// What it printed.
    pub bytes: Vec<u8>,
}

impl PastRun {
    /// How long it took, unless it crashed.
    pub fn duration(&self) -> Option<Duration> {
        Some(self.finished?.duration_since(self.started?).try_into().unwrap_or_default())
    }

    /// The run as one line of JSON.
    pub fn to_json(&self) -> String {
        json::line_of(self)
    }

    pub(crate) fn of(record: &Record, skipped: u64) -> Self {
        let run = Self {
            run: record.run,
            status: record.status,
            started: record.started,
            finished: record.finished,
            host: record.host.clone(),
            pid: record.pid,
            skipped,
            ..Self::default()
        };
        // The error in the record of a run that did not end is an earlier run's.
        if record.status != State::Failed {
            return run;
        }
        Self { exit_code: record.exit_code, error: record.fitted().error.clone(), ..run }
    }

    pub(crate) fn id(&self) -> RunId {
        (self.run, self.started)
    }

    /// Ages count from the job's latest run, so a job that has stopped running loses nothing.
    fn is_within(&self, age: SignedDuration, latest: &Self) -> bool {
        let starts = self.started.zip(latest.started);
        starts.is_some_and(|(own, latest)| latest.duration_since(own) <= age)
    }
}

impl Fields for PastRun {
    fn all_fields(&self) -> impl IntoIterator<Item = (&'static str, Option<Field>)> {
        [
            ("run", self.run.map(Field::count)),
            ("status", Some(Field::text(self.status.as_str()))),
            ("started", self.started.map(Field::Time)),
            ("finished", self.finished.map(Field::Time)),
            ("host", self.host.as_ref().map(Field::text)),
            ("pid", self.pid.map(Field::count)),
            ("exit_code", self.exit_code.map(Field::Integer)),
            ("error", self.error.as_ref().map(Field::text)),
            ("skipped", Some(Field::count(self.skipped))),
            ("slot", self.slot.map(Field::count)),
        ]
    }
}

impl Serialize for PastRun {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        fields::serialize(self, to)
    }
}

/// For each of a job's runs, newest first, whether it is kept. A run that was killed between its
/// history and its record is there twice, and the newer entry counts.
pub fn which_are_kept(runs: &[PastRun]) -> Vec<bool> {
    let mut seen = HashSet::with_capacity(runs.len());
    let mut older_failures = 0;
    let is_kept = |run: &PastRun| {
        if !seen.insert(run.id()) {
            return false;
        }
        let is_recent = seen.len() <= MOST_RUNS && run.is_within(RECENT, &runs[0]);
        if is_recent || seen.len() <= FEWEST_KEPT_RUNS {
            return true;
        }
        if run.status == State::Complete {
            return false;
        }
        older_failures += 1;
        older_failures <= OLDER_FAILURES
    };
    runs.iter().map(is_kept).collect()
}

/// Those of a job's runs, newest first, that are kept.
pub fn kept(runs: Vec<PastRun>) -> Vec<PastRun> {
    let verdicts = which_are_kept(&runs);
    runs.into_iter().zip(verdicts).filter_map(|(run, is_kept)| is_kept.then_some(run)).collect()
}

/// Of a job's runs, newest first, those since that time and enough older ones to say what is usual.
pub fn back_to(since: Option<Timestamp>, runs: impl Iterator<Item = PastRun>) -> Vec<PastRun> {
    let mut older_successes = 0;
    let is_wanted = |run: &PastRun| {
        if run.status == State::Complete && since.is_some() && run.finished < since {
            older_successes += 1;
        }
        older_successes <= FEWEST_KEPT_RUNS
    };
    runs.take_while(is_wanted).collect()
}

/// The runs whose output is kept: the latest, and recent failures as far as there is room.
pub fn with_kept_output(runs: &[PastRun], size_of: impl Fn(RunId) -> Option<usize>) -> Vec<RunId> {
    let (mut kept, mut total) = (Vec::new(), 0);
    for (index, run) in runs.iter().enumerate() {
        let is_recent_failure =
            run.status != State::Complete && run.is_within(OUTPUT_LIFE, &runs[0]);
        let Some(size) = size_of(run.id()).filter(|_| index == 0 || is_recent_failure) else {
            continue;
        };
        total += size;
        if total > ALL_OUTPUT {
            break;
        }
        kept.push(run.id());
    }
    kept
}

/// Whether the run with this record is the one to drop what is no longer kept. The first of each
/// day does, so that old output does not linger in a job that runs seldom.
pub fn is_time_to_prune(record: &Record, previous: &Record) -> bool {
    let day = |run: &Record| run.started.map(|time| time.as_second() / 86_400);
    let is_first_of_its_day = previous.started.is_some() && day(previous) != day(record);
    is_first_of_its_day || record.run.is_some_and(|run| run % RUNS_BETWEEN_PRUNINGS == 0)
}

/// Unlike a record, a history can say that a run crashed.
pub fn ending_called(word: &str) -> Option<State> {
    [State::Complete, State::Failed, State::Crashed].into_iter().find(|it| it.as_str() == word)
}

fn ending<'de, D: Deserializer<'de>>(from: D) -> Result<State, D::Error> {
    let word = String::deserialize(from)?;
    ending_called(&word).ok_or_else(|| serde::de::Error::custom("not the ending of a run"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Newest first. Every tenth has failed.
    fn runs(count: u64, minutes_apart: u64) -> Vec<PastRun> {
        let run = |number: u64| PastRun {
            run: Some(number),
            status: if number.is_multiple_of(10) { State::Failed } else { State::Complete },
            started: Some(Timestamp::UNIX_EPOCH + Duration::from_mins(number * minutes_apart)),
            ..PastRun::default()
        };
        (1..=count).rev().map(run).collect()
    }

    #[test]
    fn a_hundred_runs_or_two_days_are_kept_up_to_three_thousand() {
        for (minutes_apart, unbroken) in [(24 * 60, 100), (5, 577), (1, 2881), (0, 3000)] {
            let all = runs(5000, minutes_apart);
            let older_failures = all[unbroken..].iter().filter(|run| run.status == State::Failed);
            let expected = all[..unbroken].iter().chain(older_failures.take(20));
            assert!(kept(all.clone()).iter().eq(expected), "{minutes_apart}");
        }
    }

    #[test]
    fn a_reader_stops_a_hundred_successes_before_its_time() {
        let ended = |run: PastRun| PastRun { finished: run.started, ..run };
        let all: Vec<_> = runs(1000, 1).into_iter().map(ended).collect();
        assert_eq!(back_to(all[499].started, all.iter().cloned()), all[..612]);
        assert_eq!(back_to(None, all.iter().cloned()), all);
    }

    #[test]
    fn output_is_kept_for_thirty_days_as_far_as_there_is_room() {
        let numbers = |runs: &[PastRun], size| -> Vec<_> {
            with_kept_output(runs, |_| Some(size)).iter().map(|id| id.0.unwrap()).collect()
        };
        assert_eq!(numbers(&runs(101, 24 * 60), 10), [101, 100, 90, 80]);
        assert_eq!(numbers(&runs(1001, 1), OUTPUT_TAIL).len(), 22);
    }
}

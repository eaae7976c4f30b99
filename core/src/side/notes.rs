//! The notes, but for the [period](crate::period). Their keys are format.
//!
//! 0.1 leaves them as they are when it runs the job. So each says which run it is about, by that
//! run's start, and means nothing once the record has moved on.

use std::ops::Not;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Note, Part, Sides};
use crate::model::record::json;
use crate::{Record, State};

/// What the holder has to say that the record has no key for.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// Set if this is the second or a later slot of another job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobProcess>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing: Option<Failing>,
}

/// The process that a wrapper started.
#[derive(Debug, Serialize, Deserialize)]
pub struct JobProcess {
    pub pid: u32,
    pub started: Option<Timestamp>,
}

/// When the failures since `last_success` began.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failing {
    pub since: Timestamp,
    /// When the latest of them finished, unless it crashed.
    pub latest: Option<Timestamp>,
    pub last_success: Option<Timestamp>,
}

impl Note for Details {
    const PART: Part = Part::Details;
}

impl Details {
    pub fn job_pid(&self, record: &Record) -> Option<u32> {
        self.job.as_ref().filter(|job| job.started == record.started).map(|job| job.pid)
    }

    /// When the latest failure ended, if the job is failing. A crash counts from when it was found.
    pub fn failed_at(&self, record: &Record) -> Option<Timestamp> {
        let failing = self.failing.as_ref().filter(|it| it.last_success == record.last_success);
        record.finished.or(failing.and_then(|failing| failing.latest)).or(record.started)
    }

    /// When the first run that failed or crashed since the last success started. If 0.1 has hidden
    /// that, it is the first such run that is known.
    pub fn failing_since(&self, record: &Record) -> Option<Timestamp> {
        let ended_badly = matches!(record.status, State::Failed | State::Crashed);
        let own_start = record.started.max(record.last_success).filter(|_| ended_badly);
        let earlier_failures = record.failures > u64::from(record.status == State::Failed);
        match &self.failing {
            Some(failing) if earlier_failures && failing.last_success == record.last_success => {
                Some(failing.since)
            }
            _ => own_start,
        }
    }
}

/// What processes that do not hold the lock count.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// Runs refused as busy, in all.
    pub skipped: u64,
    /// The start of the latest run that was in their way, and how many it made skip.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped_by: Option<(Timestamp, u64)>,
    /// That run's number, since two runs can start in one millisecond.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped_by_run: Option<u64>,
    /// When somebody was told of the job's failures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alerted_of_failure: Option<Timestamp>,
    /// The start of this slot's latest run that somebody has been told has crashed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alerted_of_crash: Option<Timestamp>,
    /// The start of the latest run that somebody has been told is stalled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alerted_of_stall: Option<Timestamp>,
}

impl Note for Tally {
    const PART: Part = Part::Tally;
}

impl Tally {
    /// Counts a refused run, and against the `holder` too if that is known.
    pub fn count_skip(&mut self, holder: Option<&Record>) {
        self.skipped = self.skipped.saturating_add(1);
        if let Some(holder) = holder {
            let count = self.skipped_by(holder).saturating_add(1);
            self.skipped_by = holder.started.map(|started| (started, count));
            self.skipped_by_run = holder.run;
        }
    }

    pub fn skipped_by(&self, holder: &Record) -> u64 {
        let Some((started, count)) = self.skipped_by else { return 0 };
        let is_another = self.skipped_by_run.is_some_and(|run| Some(run) != holder.run);
        if holder.started == Some(started) && !is_another { count } else { 0 }
    }
}

/// A pause of one job.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Paused {
    pub by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// By the store's clock. `None` is no end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

/// A pause of every job.
#[derive(Serialize, Deserialize)]
pub struct AllPaused(pub Paused);

impl Note for Paused {
    const PART: Part = Part::Pause;
}

impl Note for AllPaused {
    const PART: Part = Part::PauseOfAll;
}

impl Paused {
    /// The job's pause or the store's, whichever ends later, even if it is over.
    pub fn of(sides: &Sides) -> Option<Self> {
        let pauses = [sides.readable::<AllPaused>().map(|all| all.0), sides.readable::<Self>()];
        pauses.into_iter().flatten().max_by_key(|pause| pause.until.unwrap_or(Timestamp::MAX))
    }

    pub fn is_on(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|end| now < end)
    }
}

/// A request that the run which `started` then should stop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub(crate) started: Option<Timestamp>,
    /// Who asked, as `user@host`.
    pub by: String,
    /// How long the job is to be given between TERM and KILL, if not its usual time.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "json::seconds")]
    pub kill_after: Option<Duration>,
    /// Whether the holder is being sent signals, so that a tidy exit is not the end of its work.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) signalled: bool,
}

impl Note for Stop {
    const PART: Part = Part::Stop;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Options;

    #[test]
    fn two_runs_that_start_in_one_millisecond_have_their_own_skips() {
        let start = |last: Record| last.next("job", &Options::new(), 7, Timestamp::UNIX_EPOCH);
        let first = start(Record::default());
        let second = start(first.clone());
        let mut tally = Tally::default();
        tally.count_skip(Some(&first));
        assert_eq!((tally.skipped_by(&first), tally.skipped_by(&second)), (1, 0));
        tally.count_skip(Some(&second));
        assert_eq!((tally.skipped_by(&second), tally.skipped), (1, 2));
    }
}

//! A run that is under way, and what its work can do with it.

mod stopping;

use std::fmt::Display;
use std::time::Duration;

use jiff::Timestamp;

use super::job::Job;
use crate::model::clock::Stopwatch;
use crate::model::history::OUTPUT_TAIL;
use crate::model::record::{Failure, LIMIT};
use crate::model::used_period::UsedPeriod;
use crate::store::{Carrier, Hold};
use crate::warning::{warn, warn_if_terminal};
use crate::{Record, Result, sys, text};

/// A daemon's record is rewritten no more often than this, unless its health has changed.
const REWRITING_INTERVAL: Duration = Duration::from_secs(1);

/// How some work ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It exited with this code. Zero changes nothing, and any other is a failure.
    Exit(i64),
    /// It failed with this message.
    Error(String),
}

impl Outcome {
    /// An exception of `class` was thrown.
    pub fn thrown(class: &str, message: &str) -> Self {
        Self::Error(if message.is_empty() {
            class.to_owned()
        } else {
            format!("{class}: {message}")
        })
    }
}

/// What a lock is asked for.
pub enum Purpose {
    /// A new run.
    Start,
    /// The run that a daemon had begun before it lost its lock. No period applies.
    Resume { slot: u32, recorded: Option<Box<Recorded>> },
    /// A change to what is stored. No run begins, and none counts as skipped.
    Maintain,
}

pub struct Run {
    pub job: Job,
    /// From 1.
    pub slot: u32,
    /// `None` when `fail_open` lets the work run unlocked.
    pub(super) hold: Option<Box<dyn Hold>>,
    /// `None` if the run is not recorded, or no longer by this process.
    pub(super) recorded: Option<Box<Recorded>>,
    pub(super) failure: Option<Failure>,
    /// Set while the record shows a daemon's failure: when that was last written.
    pub(super) failure_shown: Option<Stopwatch>,
    /// Who asked it to stop, once the work has been told or signalled.
    pub(super) stopped_by: Option<String>,
    pub(super) output: Vec<u8>,
    age: Stopwatch,
    last_checkpoint: Option<Stopwatch>,
    last_stop_reading: Option<Stopwatch>,
    /// Set once an exit has recorded its ending. The process's other threads may still be at work.
    pub(super) has_ended: bool,
    /// Set once forked children keep the lock: how often the process had forked by then.
    pub(super) forks_when_shared: Option<u64>,
}

/// What a run has stored.
#[derive(Clone)]
pub struct Recorded {
    pub(super) record: Record,
    pub(super) period: Option<UsedPeriod>,
    /// Whether its ending is to drop old runs from the history.
    pub(super) prunes: bool,
}

impl Run {
    pub(super) fn new(
        job: Job,
        slot: u32,
        hold: Option<Box<dyn Hold>>,
        recorded: Option<Box<Recorded>>,
    ) -> Self {
        Self {
            age: job.options.clock.stopwatch(),
            job,
            slot,
            hold,
            recorded,
            failure: None,
            failure_shown: None,
            stopped_by: None,
            output: Vec::new(),
            last_checkpoint: None,
            last_stop_reading: None,
            has_ended: false,
            forks_when_shared: None,
        }
    }

    /// The name of its lock and record.
    pub fn lock_name(&self) -> &str {
        self.job.name_of_slot(self.slot)
    }

    pub fn record(&self) -> Option<&Record> {
        Some(&self.recorded.as_ref()?.record)
    }

    pub fn number(&self) -> Option<u64> {
        self.record()?.run
    }

    /// The instant that picked the period which it has used up.
    pub fn period_instant(&self) -> Option<Timestamp> {
        Some(self.recorded.as_ref()?.period.as_ref()?.at)
    }

    pub fn is_locked(&self) -> bool {
        self.hold.is_some()
    }

    pub fn is_held(&mut self) -> bool {
        self.hold.as_mut().is_some_and(|hold| hold.is_held())
    }

    pub fn carrier(&mut self) -> Option<&mut dyn Carrier> {
        Some(self.hold.as_mut()?.carrier())
    }

    pub fn decorate_hold(&mut self, decorate: impl FnOnce(Box<dyn Hold>) -> Box<dyn Hold>) {
        self.hold = self.hold.take().map(decorate);
    }

    /// Why the run will end as failed, as far as is known.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    pub fn fail(&mut self, error: impl Display) {
        let exit_code = self.failure.as_ref().and_then(|failure| failure.exit_code);
        let mut error = text::mask_passwords(&error.to_string());
        error.truncate(error.floor_char_boundary(LIMIT + 4));
        if error.is_empty() {
            error = "failed".into();
        }
        self.failure = Some(Failure { error, exit_code });
    }

    /// An exit code says less than a message does, so it leaves an earlier one in place.
    pub fn report(&mut self, outcome: &Outcome) {
        match *outcome {
            Outcome::Exit(0) => {}
            Outcome::Exit(code) => {
                self.failure.get_or_insert_with(|| Failure::of_exit(code)).exit_code = Some(code);
            }
            Outcome::Error(ref error) => self.fail(error),
        }
    }

    pub fn keep_output(&mut self, output: &[u8]) {
        self.output = tail_of(output).to_vec();
    }

    /// Stores the end of what the work has printed so far.
    pub fn save_output(&mut self, output: &[u8]) -> Result<()> {
        let Some((hold, recorded)) = self.hold.as_mut().zip(self.recorded.as_ref()) else {
            return Ok(());
        };
        hold.confirm(&[])?;
        hold.save_output((recorded.record.run, recorded.record.started), tail_of(output))
    }

    /// Puts a daemon's failure in its record now, until the next checkpoint.
    pub fn show_failure(&mut self, failure: &Failure) {
        if is_recent(&self.failure_shown) {
            return;
        }
        self.failure_shown = Some(self.job.options.clock.stopwatch());
        if self.is_held()
            && let Err(error) = self.rewrite(|record, now| record.failed_and_running(failure, now))
        {
            warn(format_args!("the failure is not recorded yet: {error}"));
        }
    }

    /// Records a success, and goes on.
    pub fn checkpoint(&mut self) {
        let ends_a_failure = self.failure_shown.is_some();
        if (is_recent(&self.last_checkpoint) && !ends_a_failure) || !self.is_held() {
            return;
        }
        if ends_a_failure {
            (self.failure, self.failure_shown) = (None, None);
            self.output.clear();
        }
        self.last_checkpoint = Some(self.job.options.clock.stopwatch());
        if let Err(error) = self.rewrite(Record::succeeded) {
            warn(format_args!("the checkpoint is not recorded: {error}"));
        }
    }

    pub fn set_job_pid(&mut self, pid: u32) {
        self.rewrite(|record, _| Record { job_pid: Some(pid), ..record })
            .unwrap_or_else(warn_if_terminal);
    }

    /// Lets forked children keep the lock from now on.
    pub fn share_with_children(&mut self) {
        self.forks_when_shared = Some(sys::forks());
        if let Some(carrier) = self.carrier() {
            carrier.share_with_children();
        }
    }

    /// Makes this run the present process's own, if the lock that it inherited is still there.
    pub fn adopt(&mut self) -> bool {
        if !self.is_held() || !self.carrier().is_some_and(|carrier| carrier.make_own()) {
            return false;
        }
        if let Some((hold, recorded)) = self.hold.as_mut().zip(self.recorded.as_mut()) {
            recorded.record.pid = Some(std::process::id());
            hold.confirm(&[]).and_then(|_| hold.save(&recorded.record)).unwrap_or_else(warn);
        }
        true
    }

    /// Lets go of whatever is left of a lock that is lost, and answers how to take it again.
    pub fn abandon(self) -> (Job, Purpose) {
        if let Some(mut hold) = self.hold
            && hold.confirm(&[]).is_ok()
        {
            hold.release();
        }
        (self.job, Purpose::Resume { slot: self.slot, recorded: self.recorded })
    }

    pub(super) fn has_forked_since_sharing(&self) -> bool {
        self.forks_when_shared.is_some_and(|forks| forks != sys::forks())
    }

    /// Whether a forked child has adopted the run, so that the record is no longer this process's.
    pub(super) fn is_taken_over(&mut self) -> bool {
        let hold = self.hold.as_mut().filter(|_| self.forks_when_shared.is_some());
        let Some((hold, recorded)) = hold.zip(self.recorded.as_ref()) else { return false };
        let Ok(Some(stored)) = hold.load(&[]).and_then(|loaded| loaded.record) else {
            return false;
        };
        let ours = &recorded.record;
        stored.joblock.is_some() && (!stored.is_same_run(ours) || stored.pid != ours.pid)
    }

    /// Changes the record in mid-run.
    fn rewrite(&mut self, change: impl FnOnce(Record, Timestamp) -> Record) -> Result<()> {
        let Some(hold) = self.hold.as_mut().filter(|_| self.recorded.is_some() && !self.has_ended)
        else {
            return Ok(());
        };
        let (now, _) = hold.confirm(&[])?;
        if self.is_taken_over() {
            return Ok(());
        }
        let (Some(hold), Some(recorded)) = (&mut self.hold, &mut self.recorded) else {
            return Ok(());
        };
        // Whether or not this is saved, the ending goes on from it.
        recorded.record = change(recorded.record.clone(), now);
        hold.save(&recorded.record)
    }
}

fn tail_of(output: &[u8]) -> &[u8] {
    &output[output.len().saturating_sub(OUTPUT_TAIL)..]
}

fn is_recent(write: &Option<Stopwatch>) -> bool {
    write.as_ref().is_some_and(|write| write.elapsed() < REWRITING_INTERVAL)
}

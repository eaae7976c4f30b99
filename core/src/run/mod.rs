//! One run of a job.
//!
//! A [`Contest`] waits for the lock, `start` decides under it whether the run begins, `refusal` has
//! the last word on one that does not, and `ending` records how it went.

mod contest;
mod ending;
mod job;
mod refusal;
mod start;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::time::Duration;

use jiff::Timestamp;

pub use self::contest::{Contest, Purpose};
pub use self::ending::add_to_history;
pub use self::job::Job;
pub use self::start::Decision;
use crate::model::clock::Stopwatch;
use crate::model::period::UsedPeriod;
use crate::model::record::{Failure, LIMIT};
use crate::side::notes::{Details, JobProcess, Stop};
use crate::side::{self, Part, output};
use crate::store::{Carrier, Hold, Session};
use crate::warning::{hint, warn};
use crate::wrapper::{Lender, Loan};
use crate::{Record, Result, sys, text};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);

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

pub struct Run {
    pub job: Job,
    /// From 1.
    pub slot: u32,
    /// `None` when `fail_open` lets the work run unlocked.
    held: Option<Held>,
    /// `None` if the run is not recorded, or no longer by this process.
    recorded: Option<Recorded>,
    failure: Option<Failure>,
    output: Vec<u8>,
    last_checkpoint: Option<Stopwatch>,
    /// Set when forked children keep the lock: how often the process had forked by then.
    shared_since: Option<u64>,
    /// Set if a descendant may borrow this run.
    pub loan: Option<Loan>,
    /// Set if this run is borrowed. Its own lock and record are then the loan's.
    pub lender: Option<Lender>,
}

struct Held {
    session: Box<dyn Session>,
    hold: Box<dyn Hold>,
}

/// What a run wrote at its start, and what that replaced.
#[derive(Clone)]
pub struct Recorded {
    record: Record,
    previous: Record,
    period: Option<UsedPeriod>,
    previous_period: Option<UsedPeriod>,
}

impl Run {
    fn new(job: Job, slot: u32, held: Option<Held>, recorded: Option<Recorded>) -> Self {
        Self {
            job,
            slot,
            held,
            recorded,
            failure: None,
            output: Vec::new(),
            last_checkpoint: None,
            shared_since: None,
            loan: None,
            lender: None,
        }
    }

    /// The name of its lock and record.
    pub fn lock_name(&self) -> &str {
        &self.job.wanted.names[self.slot as usize - 1]
    }

    pub fn record(&self) -> Option<&Record> {
        Some(&self.recorded.as_ref()?.record)
    }

    pub fn number(&self) -> Option<u64> {
        match &self.lender {
            Some(lender) => lender.token.run,
            None => self.record()?.run,
        }
    }

    pub fn is_locked(&self) -> bool {
        self.held.is_some()
    }

    pub fn is_held(&mut self) -> bool {
        self.held.as_mut().is_some_and(|held| held.hold.is_held())
            && self.lender.as_mut().is_none_or(Lender::holds_the_lock)
    }

    pub fn carrier(&mut self) -> Option<&mut dyn Carrier> {
        Some(self.held.as_mut()?.hold.carrier())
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
        self.output = output[output.len().saturating_sub(output::TAIL)..].to_vec();
    }

    /// Records a success, and goes on.
    pub fn checkpoint(&mut self) {
        let is_recent = |last: &Stopwatch| last.elapsed() < CHECKPOINT_INTERVAL;
        if self.last_checkpoint.as_ref().is_some_and(is_recent) || !self.is_held() {
            return;
        }
        self.last_checkpoint = Some(self.job.options.clock.stopwatch());
        if let Err(error) = self.rewrite(Record::succeeded) {
            warn(format_args!("the checkpoint is not recorded: {error}"));
        }
    }

    pub fn set_job_pid(&mut self, pid: u32) {
        let (name, Some(record)) = (self.lock_name().to_owned(), self.record()) else { return };
        let started = record.started;
        if let Some(held) = &mut self.held {
            let set = |details: Option<Details>| {
                Some(Details {
                    job: Some(JobProcess { pid, started }),
                    ..details.unwrap_or_default()
                })
            };
            side::update(&mut *held.session, &name, set).unwrap_or_else(hint);
        }
    }

    pub fn stop_request(&mut self) -> Option<Stop> {
        let (name, started) = (self.lock_name().to_owned(), self.record()?.started);
        let sides = self.held.as_mut()?.session.poll(&name, Part::Stop);
        sides.readable::<Stop>().filter(|stop| stop.started == started)
    }

    /// Lets forked children keep the lock from now on.
    pub fn share_with_children(&mut self) {
        self.shared_since = Some(sys::forks());
        if let Some(carrier) = self.carrier() {
            carrier.share_with_children();
        }
    }

    /// Makes this run the present process's own, if the lock that it inherited is still there.
    pub fn adopt(&mut self) -> bool {
        if !self.is_held() {
            return false;
        }
        let pid = Some(std::process::id());
        self.rewrite(|record, _| Record { pid, ..record }).unwrap_or_else(warn);
        true
    }

    /// Lets go of whatever is left of a lock that is lost, and answers how to take it again.
    pub fn abandon(mut self) -> (Job, Purpose) {
        if let Some(Held { mut hold, .. }) = self.held.take()
            && hold.confirm().is_ok()
        {
            hold.release();
        }
        (self.job, Purpose::Resume { slot: self.slot, recorded: self.recorded.map(Box::new) })
    }

    /// Changes the record in mid-run, unless a forked child has adopted the run.
    fn rewrite(&mut self, change: impl FnOnce(Record, Timestamp) -> Record) -> Result<()> {
        let (Some(held), Some(recorded)) = (&mut self.held, &mut self.recorded) else {
            return Ok(());
        };
        let now = held.hold.confirm()?;
        let changed = change(recorded.record.clone(), now);
        let is_adoption = changed.pid != recorded.record.pid;
        if self.shared_since.is_some() && !is_adoption && held.is_taken_over(&recorded.record) {
            return Ok(());
        }
        // Whether or not this is saved, the ending goes on from it.
        recorded.record = changed;
        held.hold.save(&recorded.record)
    }
}

impl Held {
    /// Whether the stored record is no longer the one that this process wrote.
    fn is_taken_over(&mut self, ours: &Record) -> bool {
        let stored = self.hold.load().ok().flatten().map(|loaded| loaded.record);
        let stored = stored.filter(|stored| stored.joblock.is_some());
        stored.is_some_and(|stored| !stored.is_same_run(ours) || stored.pid != ours.pid)
    }
}

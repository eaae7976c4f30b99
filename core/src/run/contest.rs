//! Asking for a job's lock until the run starts or is refused: the one wait loop.

use std::time::Duration;

use super::start::{self, Decision};
use super::{Held, Job, Recorded, Run, refusal};
use crate::model::clock::Stopwatch;
use crate::model::period::Due;
use crate::store::{Session, Wanted};
use crate::warning::warn;
use crate::{Attempt, Error, ErrorKind, Refusal, Result, Status, wrapper};

/// The longest that a waiter sleeps before it tries again, and can be cancelled.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

pub enum Purpose {
    /// A new run.
    Start,
    /// The run that a daemon had begun before it lost its lock. No period applies.
    Resume { slot: u32, recorded: Option<Box<Recorded>> },
    /// A change to what is stored. No run begins, and none counts as skipped.
    Maintain,
}

pub struct Contest {
    job: Job,
    purpose: Purpose,
    due: Option<Due>,
    /// Set if only one of the job's slots will do.
    one_slot: Option<Wanted>,
    session: Option<Box<dyn Session>>,
    waited: Stopwatch,
    wait: Duration,
    /// Why the latest try came to nothing.
    refusal: Option<Refusal>,
    /// When the wait was over, if the holder could not be named by then.
    overtime: Option<Stopwatch>,
}

impl Contest {
    pub fn new(job: Job, purpose: Purpose) -> Result<Self> {
        let due = if matches!(purpose, Purpose::Start) { Due::of(&job.options)? } else { None };
        let one_slot = match purpose {
            Purpose::Resume { slot, .. } => {
                let names = vec![job.wanted.names[slot as usize - 1].clone()];
                Some(Wanted { names, shared: job.wanted.shared })
            }
            _ => None,
        };
        let (waited, wait) = (job.options.clock.stopwatch(), job.options.wait_limit());
        Ok(Self {
            job,
            purpose,
            due,
            one_slot,
            session: None,
            waited,
            wait,
            refusal: None,
            overtime: None,
        })
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Waits this long in all, whatever the options say.
    pub fn set_wait(&mut self, wait: Duration) {
        self.wait = wait;
    }

    pub fn run(mut self) -> Result<Attempt<Run>> {
        loop {
            match self.step()? {
                Some(attempt) => return Ok(attempt),
                None => self.sleep()?,
            }
        }
    }

    /// One try. `None` means that it is worth trying again, after a [`sleep`](Self::sleep).
    pub fn step(&mut self) -> Result<Option<Attempt<Run>>> {
        match self.try_once() {
            Err(error) if error.kind() == ErrorKind::Store && self.may_forgive() => {
                if wrapper::repeats_an_unlocked_wrapper(&self.job) {
                    return Err(error.explaining("its own wrapper is already running unlocked"));
                }
                warn(format_args!("running \"{}\" without its lock: {error}", self.job.name()));
                Ok(Some(Attempt::Won(Run::new(self.job.clone(), 1, None, None))))
            }
            tried => tried,
        }
    }

    /// Sleeps until the lock may be free, but not for long.
    pub fn sleep(&mut self) -> Result<()> {
        self.check_cancelled()?;
        let limit = self.time_left().min(LONGEST_SLEEP);
        let wanted = self.one_slot.as_ref().unwrap_or(&self.job.wanted);
        match (&mut self.session, &self.overtime) {
            (Some(session), Some(_)) => self.job.options.clock.sleep(session.recording_time() / 25),
            (Some(session), None) if self.refusal == Some(Refusal::Busy) && !limit.is_zero() => {
                session.sleep(wanted, limit)?;
            }
            _ => self.job.options.clock.sleep(limit),
        }
        self.check_cancelled()
    }

    /// A run that has been refused has seen that the job must not start, so it is never forgiven.
    fn may_forgive(&self) -> bool {
        self.job.options.fails_open()
            && self.refusal.is_none()
            && !matches!(self.purpose, Purpose::Maintain)
    }

    fn try_once(&mut self) -> Result<Option<Attempt<Run>>> {
        let session = match self.session.take() {
            Some(session) => session,
            None => self.job.store.open()?,
        };
        let decision = match self.try_to_start(session)? {
            Decision::Refused(refusal, session) if self.is_for_a_new_run() => {
                self.refusal = Some(refusal);
                wrapper::try_to_borrow(&self.job, refusal, session)?
            }
            decision => decision,
        };
        match decision {
            Decision::Started(run) => Ok(Some(Attempt::Won(*run))),
            Decision::Refused(refusal, mut session) => {
                self.refusal = Some(refusal);
                let status = self.give_up_if_it_is_time(refusal, &mut *session)?;
                self.session = Some(session);
                Ok(status.map(|status| Attempt::Busy(Box::new(status))))
            }
        }
    }

    fn try_to_start(&self, mut session: Box<dyn Session>) -> Result<Decision> {
        // To take the lock only to be refused under it could make a real run skip.
        if self.expects_refusal()
            && let Ok(look) = refusal::look(&mut *session, self.first_name())
            && let Some(refusal) = refusal::reason_in(&look, self.due.as_ref())?
        {
            return Ok(Decision::Refused(refusal, session));
        }
        let Some((index, hold)) = session.try_lock(self.wanted())? else {
            return Ok(Decision::Refused(Refusal::Busy, session));
        };
        let slot = match self.purpose {
            Purpose::Resume { slot, .. } => slot,
            _ => index as u32 + 1,
        };
        let (held, due) = (Held { session, hold }, self.due.as_ref());
        start::decide(&self.job, slot, held, &self.purpose, due, self.may_forgive())
    }

    fn expects_refusal(&self) -> bool {
        match self.refusal {
            None => self.due.is_some(),
            Some(refusal) => refusal != Refusal::Busy,
        }
    }

    /// After a try that came to nothing: the status to be refused with, or `None` to try again.
    fn give_up_if_it_is_time(
        &mut self,
        mut refusal: Refusal,
        session: &mut dyn Session,
    ) -> Result<Option<Status>> {
        let may_wait = !self.time_left().is_zero();
        if may_wait && (refusal == Refusal::Paused || self.due.is_none()) {
            return Ok(None);
        }
        let look = match refusal {
            Refusal::Busy => refusal::look_at_holder(session, self.first_name())?,
            _ => refusal::look(session, self.first_name())?,
        };
        // A pause and a period come before busy.
        if refusal == Refusal::Busy
            && self.is_for_a_new_run()
            && !wrapper::is_lent(&self.job, session)
        {
            refusal = refusal::reason_in(&look, self.due.as_ref())?.unwrap_or(refusal);
        }
        if may_wait && refusal != Refusal::TooSoon {
            return Ok(None);
        }
        if refusal == Refusal::Busy {
            let overtime = self.overtime.get_or_insert_with(|| self.job.options.clock.stopwatch());
            if overtime.elapsed() < refusal::time_to_explain(&self.job, &look, session) {
                return Ok(None);
            }
        }
        if self.is_for_a_new_run() {
            refusal::refuse_run(&self.job, refusal, look, session).map(Some)
        } else {
            Status::of_refusal(look, refusal, &self.job.options).map(Some)
        }
    }

    fn is_for_a_new_run(&self) -> bool {
        matches!(self.purpose, Purpose::Start)
    }

    fn wanted(&self) -> &Wanted {
        self.one_slot.as_ref().unwrap_or(&self.job.wanted)
    }

    fn first_name(&self) -> &str {
        &self.wanted().names[0]
    }

    fn time_left(&self) -> Duration {
        self.wait.saturating_sub(self.waited.elapsed())
    }

    fn check_cancelled(&self) -> Result<()> {
        match &self.job.options.cancel {
            Some(is_cancelled) if !self.wait.is_zero() && is_cancelled() => {
                Err(Error::new(ErrorKind::Cancelled, "the wait for the lock was cancelled"))
            }
            _ => Ok(()),
        }
    }
}

//! Asking for a job's lock until the run starts or is refused: the one wait loop.

use std::time::Duration;

use super::cut_off::Sightings;
use super::job::Job;
use super::start::{Decision, Starter};
use super::state::{Purpose, Run};
use super::{declaration, own_error, refusal, stall};
use crate::model::clock::Stopwatch;
use crate::model::declaration::GivenSchedule;
use crate::model::look::Look;
use crate::model::used_period::WantedPeriod;
use crate::store::{Session, Wanted};
use crate::warning::{warn, warn_if_terminal};
use crate::{Attempt, Error, ErrorKind, Refusal, Result, Status};

/// The longest that a waiter sleeps before it tries again, and can be cancelled.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

/// Answers an error if a new run must not merely be refused.
pub type RefusalCheck = fn(&Job, &mut dyn Session, &Look) -> Result<()>;

pub struct Acquisition {
    pub job: Job,
    /// How long to wait in all. At first it is what the options say.
    pub wait: Duration,
    pub check_refusal: RefusalCheck,
    /// Whether the run will be on one thread of a process that has other work.
    pub is_threaded: bool,
    /// Whether the run is meant to go on for ever.
    pub is_daemon: bool,
    purpose: Purpose,
    period: Option<WantedPeriod>,
    schedule: GivenSchedule,
    /// Set if only one of the job's slots will do.
    one_slot: Option<Wanted>,
    session: Option<Box<dyn Session>>,
    waited: Stopwatch,
    /// Why the latest try came to nothing.
    refusal: Option<Refusal>,
    /// When a waiter last looked whether its period has been used up.
    looked: Option<Stopwatch>,
    /// When the wait was over, if the holder could not be named by then.
    overtime: Option<Stopwatch>,
    /// Whether it won the lock, and then met an error.
    has_failed_to_start: bool,
    /// Whether it has said that the store is down.
    has_warned: bool,
    sightings: Sightings,
    /// Whether the latest try found a run that was cut off. That is waited for whatever `wait` says.
    is_postponed: bool,
}

enum Tried {
    Won(Box<Run>),
    Refused(Refusal),
    Postponed,
}

impl Acquisition {
    pub fn new(job: Job, purpose: Purpose) -> Result<Self> {
        let (period, one_slot) = match purpose {
            Purpose::Start => (WantedPeriod::of(&job.options)?, None),
            Purpose::Resume { slot, .. } => {
                let Wanted { shared, is_recorded, .. } = job.wanted;
                (
                    None,
                    Some(Wanted { shared, is_recorded, ..job.wanted.only(job.name_of_slot(slot)) }),
                )
            }
            Purpose::Maintain => (None, None),
        };
        Ok(Self {
            schedule: GivenSchedule::of(&job.options)?,
            wait: job.options.wait_limit(),
            check_refusal: |_, _, _| Ok(()),
            is_threaded: false,
            is_daemon: false,
            waited: job.options.clock.stopwatch(),
            job,
            purpose,
            period,
            one_slot,
            session: None,
            refusal: None,
            looked: None,
            overtime: None,
            has_failed_to_start: false,
            has_warned: false,
            sightings: Sightings::default(),
            is_postponed: false,
        })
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
                warn(format_args!("running \"{}\" without its lock: {error}", self.job.name()));
                Ok(Some(Attempt::Won(Run::new(self.job.clone(), 1, None, None))))
            }
            Err(error) => self.outwait(error).map(|()| None),
            tried => tried,
        }
    }

    /// Sleeps until the lock may be free, but not for long.
    pub fn sleep(&mut self) -> Result<()> {
        self.check_cancelled()?;
        let (clock, limit) = (&self.job.options.clock, self.time_left().min(LONGEST_SLEEP));
        let wanted = self.one_slot.as_ref().unwrap_or(&self.job.wanted);
        match &mut self.session {
            _ if self.is_postponed => clock.sleep(LONGEST_SLEEP),
            Some(_) if self.overtime.is_some() => clock.sleep(self.job.store.recording_time() / 25),
            Some(session) if self.refusal == Some(Refusal::Busy) && !limit.is_zero() => {
                session.sleep(wanted, limit).or_else(|error| self.outwait(error))?;
            }
            _ => clock.sleep(limit),
        }
        self.check_cancelled()
    }

    /// Gives the error back, unless the store is down and there is time to wait for it.
    fn outwait(&mut self, error: Error) -> Result<()> {
        // A start that was cut short may have used up its period, and so could refuse the next try.
        if self.has_failed_to_start || self.time_left().is_zero() || !self.job.store.is_down(&error)
        {
            return Err(error);
        }
        if !self.has_warned {
            warn_if_terminal(format_args!(
                "waiting for the store of \"{}\": {error}",
                self.job.name()
            ));
        }
        (self.session, self.has_warned) = (None, true);
        Ok(())
    }

    /// A run that has been refused has seen that the job must not start, so it is never forgiven.
    fn may_forgive(&self) -> bool {
        self.job.options.fails_open()
            && self.refusal.is_none()
            && !matches!(self.purpose, Purpose::Maintain)
    }

    fn try_once(&mut self) -> Result<Option<Attempt<Run>>> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => self.job.store.open()?,
        };
        self.is_postponed = false;
        let foreseen = self.foreseen_refusal(&mut *session);
        let (refusal, look) = match foreseen.inspect_err(|it| self.record(it, &mut *session))? {
            Some((refusal, look)) => (refusal, Some(look)),
            None => match self.try_to_start(&mut *session)? {
                Tried::Won(run) => return Ok(Some(Attempt::Won(*run))),
                Tried::Refused(refusal) => (refusal, None),
                Tried::Postponed => {
                    self.postpone(session);
                    return Ok(None);
                }
            },
        };
        self.refusal = Some(refusal);
        let status = self.give_up_if_it_is_time(refusal, look, &mut *session)?;
        self.session = Some(session);
        Ok(status.map(|status| Attempt::Busy(Box::new(status))))
    }

    /// It counts as busy, so that `fail_open` does not start the work beside the other run's.
    fn postpone(&mut self, session: Box<dyn Session>) {
        self.is_postponed = true;
        self.refusal = Some(Refusal::Busy);
        self.overtime = None;
        self.session = Some(session);
    }

    /// To take the lock only to be refused under it could make a real run skip.
    fn foreseen_refusal(&self, session: &mut dyn Session) -> Result<Option<(Refusal, Look)>> {
        let is_likely = match self.refusal {
            None => self.period.is_some(),
            Some(refusal) => refusal != Refusal::Busy,
        };
        if !is_likely {
            return Ok(None);
        }
        let Ok(look) = session.look_at(self.job.name()) else { return Ok(None) };
        Ok(refusal::reason_in(&self.job, &look, self.period.as_ref(), session)?
            .map(|refusal| (refusal, look)))
    }

    /// Unless the run starts, this leaves nothing held.
    fn try_to_start(&mut self, session: &mut dyn Session) -> Result<Tried> {
        let Some((index, mut hold)) = session.try_lock(self.wanted())? else {
            return Ok(Tried::Refused(Refusal::Busy));
        };
        let slot = match self.purpose {
            Purpose::Resume { slot, .. } => slot,
            _ => index as u32 + 1,
        };
        let (job, period, may_forgive) = (&self.job, self.period.as_ref(), self.may_forgive());
        let is_threaded = self.is_threaded;
        let starter = Starter {
            schedule: &self.schedule,
            sightings: &mut self.sightings,
            job,
            slot,
            session: &mut *session,
            hold: &mut *hold,
            period,
            may_forgive,
            is_threaded,
        };
        let tried = match starter.decide(&self.purpose) {
            Ok(Decision::Started(recorded)) => {
                if let Some(recorded) = recorded.as_ref().filter(|_| self.is_daemon) {
                    stall::note_daemon(job, slot, &recorded.record, session)
                        .unwrap_or_else(warn_if_terminal);
                }
                return Ok(Tried::Won(Run::new(job.clone(), slot, Some(hold), recorded).into()));
            }
            Ok(Decision::Refused(refusal)) => Ok(Tried::Refused(refusal)),
            Ok(Decision::Postponed) => Ok(Tried::Postponed),
            Err(error) => Err(error),
        };
        hold.release();
        self.has_failed_to_start = tried.is_err();
        tried.inspect_err(|error| self.record(error, session))
    }

    /// Records that a new run could not start, unless it is going to start all the same.
    fn record(&self, error: &Error, session: &mut dyn Session) {
        let is_forgiven = error.kind() == ErrorKind::Store && self.may_forgive();
        if matches!(self.purpose, Purpose::Start) && !is_forgiven {
            own_error::record(&self.job, &error.to_string(), session);
        }
    }

    /// After a try that came to nothing: the status to be refused with, or `None` to try again.
    fn give_up_if_it_is_time(
        &mut self,
        mut refusal: Refusal,
        look: Option<Look>,
        session: &mut dyn Session,
    ) -> Result<Option<Status>> {
        let may_wait = !self.time_left().is_zero();
        if may_wait && !self.may_be_too_soon(refusal) {
            return Ok(None);
        }
        let look = match look {
            Some(look) => look,
            None if refusal == Refusal::Busy => session.look_at_busy(&self.wanted().names[0])?,
            None => session.look_at(self.job.name())?,
        };
        let is_new_run = matches!(self.purpose, Purpose::Start);
        // A pause and a period come before busy.
        if refusal == Refusal::Busy && is_new_run {
            refusal = refusal::reason_in(&self.job, &look, self.period.as_ref(), session)?
                .unwrap_or(refusal);
        }
        if may_wait && refusal != Refusal::TooSoon {
            return Ok(None);
        }
        if refusal == Refusal::Busy {
            let overtime = self.overtime.get_or_insert_with(|| self.job.options.clock.stopwatch());
            if overtime.elapsed() < refusal::time_to_explain(&self.job, &look) {
                return Ok(None);
            }
        }
        if !is_new_run {
            return Status::of_refusal(look, refusal, &self.job.options).map(Some);
        }
        (self.check_refusal)(&self.job, session, &look)?;
        if self.job.options.writes_record() {
            declaration::after_refusal(&self.job, &self.schedule, &look, session)
                .unwrap_or_else(warn_if_terminal);
        }
        refusal::refuse_run(&self.job, refusal, look, session).map(Some)
    }

    /// Whether it is worth a look to learn if a wait is in vain. A look at a file wakes whoever is
    /// waiting for it, so one at every try would never let this waiter sleep.
    fn may_be_too_soon(&mut self, refusal: Refusal) -> bool {
        if refusal != Refusal::Busy || self.period.is_none() {
            return refusal == Refusal::TooSoon;
        }
        if self.looked.as_ref().is_some_and(|looked| looked.elapsed() < LONGEST_SLEEP) {
            return false;
        }
        self.looked = Some(self.job.options.clock.stopwatch());
        true
    }

    fn wanted(&self) -> &Wanted {
        self.one_slot.as_ref().unwrap_or(&self.job.wanted)
    }

    fn time_left(&self) -> Duration {
        self.wait.saturating_sub(self.waited.elapsed())
    }

    fn check_cancelled(&self) -> Result<()> {
        let is_waiting = !self.wait.is_zero() || self.is_postponed;
        match &self.job.options.cancel {
            Some(is_cancelled) if is_waiting && is_cancelled() => {
                Err(Error::new(ErrorKind::Cancelled, "the wait for the lock was cancelled"))
            }
            _ => Ok(()),
        }
    }
}

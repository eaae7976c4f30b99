//! Asking for a job's lock until the run starts or is refused: the one wait loop.

use std::time::Duration;

use super::start::{self, Decision};
use super::{Held, Job, Recorded, Run};
use crate::clock::Stopwatch;
use crate::period::Due;
use crate::record::Content;
use crate::side::notes::Tally;
use crate::side::{self, Part};
use crate::store::{Holder, Look, Session, Wanted};
use crate::warning::warn;
use crate::wrapper::{self, Lender};
use crate::{Attempt, Error, ErrorKind, Refusal, Result, Status};

/// The longest that a waiter sleeps before it tries again, and can be cancelled.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);
/// How long a refused `once_per` run gives a winner that has written its record to store its period.
const PERIOD_TIME: Duration = Duration::from_secs(1);
const PARTS: [Part; 5] = [Part::Period, Part::Details, Part::Tally, Part::Pause, Part::PauseOfAll];

pub enum Purpose {
    /// A new run.
    Start,
    /// The run that a daemon had begun before it lost its lock. Pauses and periods do not apply.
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
        let (waited, wait) = (job.options.clock.stopwatch(), job.options.wait);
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
            Err(error) if self.forgives(&error) => {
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
    fn forgives(&self, error: &Error) -> bool {
        self.job.options.fail_open
            && error.kind() == ErrorKind::Store
            && self.refusal.is_none()
            && !matches!(self.purpose, Purpose::Maintain)
    }

    fn try_once(&mut self) -> Result<Option<Attempt<Run>>> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => self.job.store.open()?,
        };
        // To take the lock only to be refused under it could make a real run skip.
        if self.expects_refusal()
            && let Some((refusal, look)) = self.ask_without_lock(&mut *session)?
        {
            return self.refused(session, refusal, Some(look));
        }
        let wanted = self.one_slot.as_ref().unwrap_or(&self.job.wanted);
        let Some((index, hold)) = session.try_lock(wanted)? else {
            return self.refused(session, Refusal::Busy, None);
        };
        let slot = match self.purpose {
            Purpose::Resume { slot, .. } => slot,
            _ => index as u32 + 1,
        };
        let may_forgive = self.job.options.fail_open && self.refusal.is_none();
        let held = Held { session, hold };
        match start::decide(&self.job, slot, held, &self.purpose, self.due.as_ref(), may_forgive)? {
            Decision::Started(run) => Ok(Some(Attempt::Won(*run))),
            Decision::Refused(refusal, session) => self.refused(session, refusal, None),
        }
    }

    fn expects_refusal(&self) -> bool {
        match self.refusal {
            None => self.due.is_some(),
            Some(refusal) => refusal != Refusal::Busy,
        }
    }

    /// What cannot be read here is left to be decided under the lock.
    fn ask_without_lock(&self, session: &mut dyn Session) -> Result<Option<(Refusal, Look)>> {
        let Some(look) = self.look(session) else { return Ok(None) };
        Ok(start::refusal_in(&look, self.due.as_ref())?.map(|refusal| (refusal, look)))
    }

    fn look(&self, session: &mut dyn Session) -> Option<Look> {
        session.look(&[self.first_name()], &PARTS).ok()?.pop()?.ok()
    }

    /// Decides whether a try that came to nothing is the last.
    fn refused(
        &mut self,
        session: Box<dyn Session>,
        mut refusal: Refusal,
        look: Option<Look>,
    ) -> Result<Option<Attempt<Run>>> {
        self.refusal = Some(refusal);
        let mut session = session;
        let is_a_run = matches!(self.purpose, Purpose::Start);
        if is_a_run && let Some(token) = wrapper::lender_of(&self.job, &mut *session) {
            match Lender::new(token, &self.job, session).lend()? {
                Ok(run) => return Ok(Some(Attempt::Won(run))),
                Err(unused) => session = unused,
            }
            // The run that is lent has had its pause and its period looked at.
            return self.refused_finally(session, Refusal::Busy, None);
        }
        let mut look = look;
        if refusal == Refusal::Busy
            && is_a_run
            && (self.due.is_some() || self.time_left().is_zero())
        {
            let seen = session.look_at_busy(self.first_name(), &PARTS);
            refusal = start::refusal_in(&seen, self.due.as_ref())?.unwrap_or(refusal);
            look = Some(seen);
        }
        self.refused_finally(session, refusal, look)
    }

    fn refused_finally(
        &mut self,
        session: Box<dyn Session>,
        refusal: Refusal,
        look: Option<Look>,
    ) -> Result<Option<Attempt<Run>>> {
        self.refusal = Some(refusal);
        let (job, name) = (self.job.clone(), self.first_name().to_owned());
        let is_waiting = refusal != Refusal::TooSoon && !self.time_left().is_zero();
        let session = &mut **self.session.insert(session);
        if is_waiting {
            return Ok(None);
        }
        let mut look = match look {
            Some(look) => look,
            None if refusal == Refusal::Busy => session.look_at_busy(&name, &PARTS),
            None => session.look(&[&name], &PARTS)?.remove(0)?,
        };
        if refusal == Refusal::Busy {
            let overtime = self.overtime.get_or_insert_with(|| job.options.clock.stopwatch());
            if overtime.elapsed() < time_to_explain(&job, &look, session) {
                return Ok(None);
            }
        }
        if matches!(self.purpose, Purpose::Start) {
            wrapper::refuse_own_lock(&job, session, &look)?;
            if refusal == Refusal::Busy && !job.options.unrecorded {
                count_skip(session, &mut look);
            }
        }
        if refusal != Refusal::Busy && matches!(look.content, Content::Damaged(_)) {
            look.content = Content::Blank;
        }
        let mut status = Status::judge(look, &job.options)?;
        status.refusal = Some(refusal);
        Ok(Some(Attempt::Busy(Box::new(status))))
    }

    fn first_name(&self) -> &str {
        &self.one_slot.as_ref().unwrap_or(&self.job.wanted).names[0]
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

/// How long to go on trying, for the sake of a better answer than this look would give. Until the
/// winner has written its record the holder is unknown, and until it has stored its period the
/// refusal is not "too soon". Meanwhile the lock may also come free.
fn time_to_explain(job: &Job, look: &Look, session: &dyn Session) -> Duration {
    match (look.holder, &look.content) {
        (Holder::Unknown, _) if job.options.unrecorded => Duration::ZERO,
        (Holder::Unknown, _) if job.options.once_per.is_some() => PERIOD_TIME,
        (Holder::Unknown, _) => session.recording_time(),
        (Holder::Recorded, Content::Record(record)) if job.options.once_per.is_some() => {
            let age = record.started.map(|started| look.now.duration_since(started).unsigned_abs());
            if age < Some(PERIOD_TIME) { PERIOD_TIME } else { Duration::ZERO }
        }
        _ => Duration::ZERO,
    }
}

/// A run that may not write to the store goes uncounted.
fn count_skip(session: &mut dyn Session, look: &mut Look) {
    let Content::Record(record) = &look.content else { return };
    let holder = record.started.filter(|_| look.holder == Holder::Recorded);
    let counted = side::update(session, &look.name, |tally: Option<Tally>| {
        let mut tally = tally.unwrap_or_default();
        tally.count_skip(holder);
        Some(tally)
    });
    if counted.is_ok() {
        look.sides.0.retain(|(part, _)| *part != Part::Tally);
        look.sides.0.extend(session.load(&look.name, &[Part::Tally]).0);
    }
}

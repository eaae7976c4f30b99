//! Under the lock: whether the run starts, and the record of its start.

use jiff::Timestamp;

use super::{Held, Job, Purpose, Recorded, Run, add_to_history};
use crate::model::period::{Due, UsedPeriod};
use crate::side::notes::{Details, Failing, Paused};
use crate::side::{self, Part};
use crate::store::{Loaded, Session};
use crate::text::format_time;
use crate::warning::{hint, warn};
use crate::wrapper::Loan;
use crate::{Error, ErrorKind, Record, Refusal, Result, State};

const PAUSES: [Part; 2] = [Part::Pause, Part::PauseOfAll];

pub enum Decision {
    Started(Box<Run>),
    /// The lock has been released.
    Refused(Refusal, Box<dyn Session>),
}

enum Start {
    Recorded(Box<Recorded>),
    Unrecorded,
    Refused(Refusal),
}

/// Unless the run starts, this releases the lock.
pub fn decide(
    job: &Job,
    slot: u32,
    mut held: Held,
    purpose: &Purpose,
    due: Option<&Due>,
    may_forgive: bool,
) -> Result<Decision> {
    let name = &job.wanted.names[slot as usize - 1];
    let mut starter = Starter { job, name, slot, held: &mut held, due, may_forgive, loan: None };
    let started = starter.begin(purpose);
    let loan = starter.loan;
    let recorded = match started {
        Ok(Start::Recorded(recorded)) => Some(*recorded),
        Ok(Start::Unrecorded) => None,
        Ok(Start::Refused(refusal)) => {
            held.hold.release();
            return Ok(Decision::Refused(refusal, held.session));
        }
        Err(error) => {
            held.hold.release();
            return Err(error);
        }
    };
    Ok(Decision::Started(Box::new(Run {
        loan,
        ..Run::new(job.clone(), slot, Some(held), recorded)
    })))
}

struct Starter<'a> {
    job: &'a Job,
    /// Of the slot that was won.
    name: &'a str,
    slot: u32,
    held: &'a mut Held,
    due: Option<&'a Due>,
    may_forgive: bool,
    loan: Option<Loan>,
}

impl Starter<'_> {
    fn begin(&mut self, purpose: &Purpose) -> Result<Start> {
        let start = match purpose {
            Purpose::Start => self.start()?,
            Purpose::Resume { recorded, .. } => self.resume(recorded.as_deref())?,
            Purpose::Maintain => Start::Unrecorded,
        };
        // Side data that could not be read has been passed over, but the cause may be a lost server.
        let hold = &mut self.held.hold;
        if hold.carrier().timing().is_some() && !hold.is_held() {
            let cause = hold.confirm().err().map(|lost| lost.to_string()).unwrap_or_default();
            return Err(Error::store("start", format_args!("\"{}\"", self.name), cause));
        }
        Ok(start)
    }

    fn start(&mut self) -> Result<Start> {
        self.loan = Loan::for_job(self.job)?;
        if self.is_paused() {
            return Ok(Start::Refused(Refusal::Paused));
        }
        let Some(loaded) = self.load()? else { return Ok(Start::Unrecorded) };
        let previous_period = self.used_period(loaded.now)?;
        if let (Some(due), Some(used)) = (self.due, &previous_period)
            && due.is_too_soon(self.name, used, &loaded.record.clone().unheld())?
        {
            return Ok(Start::Refused(Refusal::TooSoon));
        }

        self.keep_failure(&loaded.record.clone().unheld()).unwrap_or_else(hint);
        let record = self.next_record(&loaded);
        if !self.save(&record)? {
            return Ok(Start::Unrecorded);
        }
        let previous = loaded.record;
        self.note_slot();
        // Until now `pause` could not have listed a job that had no record.
        if previous.status == State::Never && self.is_paused() {
            self.held.hold.save(&previous).unwrap_or_else(warn);
            return Ok(Start::Refused(Refusal::Paused));
        }
        let period = self.due.map(|due| due.used_by(&record));
        if let Err(error) = self.use_up(period.as_ref()) {
            self.held.hold.save(&previous).unwrap_or_else(warn);
            return Err(error);
        }
        self.note_failures(&previous.clone().unheld()).unwrap_or_else(hint);
        Ok(Start::Recorded(Box::new(Recorded { record, previous, period, previous_period })))
    }

    /// Goes on with the `interrupted` run if no other has run since, and else starts a new one.
    fn resume(&mut self, interrupted: Option<&Recorded>) -> Result<Start> {
        let Some(loaded) = self.load()? else { return Ok(Start::Unrecorded) };
        let recorded = match interrupted {
            Some(interrupted) if interrupted.record.is_same_run(&loaded.record) => {
                let pid = Some(std::process::id());
                Recorded {
                    record: Record { pid, ..interrupted.record.clone() },
                    ..interrupted.clone()
                }
            }
            _ if self.is_paused() => return Ok(Start::Refused(Refusal::Paused)),
            _ => {
                self.keep_failure(&loaded.record.clone().unheld()).unwrap_or_else(hint);
                let record = self.next_record(&loaded);
                Recorded { record, previous: loaded.record, period: None, previous_period: None }
            }
        };
        let is_saved = self.save(&recorded.record)?;
        Ok(if is_saved { Start::Recorded(Box::new(recorded)) } else { Start::Unrecorded })
    }

    /// A run that may not read the pause ignores it.
    fn is_paused(&mut self) -> bool {
        let session = &mut self.held.session;
        let pause = Paused::of(&session.load(self.job.name(), &PAUSES));
        pause.is_some_and(|pause| pause.is_on(session.now().unwrap_or_else(|_| Timestamp::now())))
    }

    /// `None` if the run goes on unrecorded.
    fn load(&mut self) -> Result<Option<Loaded>> {
        if !self.job.options.writes_record() {
            return Ok(None);
        }
        match self.held.hold.load() {
            Ok(None) if self.due.is_some() => Err(Error::invalid(
                "once_per needs a record, and this path has none: use one that ends in .lock",
            )),
            Ok(loaded) => Ok(loaded),
            Err(error) => self.tolerate(error, "not recorded").map(|()| None),
        }
    }

    fn next_record(&self, Loaded { record, now, visible }: &Loaded) -> Record {
        let next = record.clone().next(self.name, &self.job.options, std::process::id(), *now);
        Record { marked: (!visible).then_some(false), ..next }
    }

    /// False if the run goes on unrecorded.
    fn save(&mut self, record: &Record) -> Result<bool> {
        match self.held.hold.save(record) {
            Ok(()) => Ok(true),
            Err(error) => self.tolerate(error, "not recorded").map(|()| false),
        }
    }

    /// The last period that was used, for a run that cares.
    fn used_period(&mut self, now: Timestamp) -> Result<Option<UsedPeriod>> {
        let Some(due) = self.due else { return Ok(None) };
        match self.held.session.load(self.name, &[Part::Period]).note::<UsedPeriod>() {
            Ok(Some(used)) if due.is_implausible(&used, now) => {
                warn(format_args!(
                    "ignoring the last period of \"{}\": a clock that was wrong put it at {}",
                    self.name,
                    format_time(used.at)
                ));
                Ok(None)
            }
            Ok(used) => Ok(used),
            Err(error) => self.tolerate(error, "its period is unknown").map(|()| None),
        }
    }

    fn use_up(&mut self, period: Option<&UsedPeriod>) -> Result<()> {
        if period.is_none() {
            return Ok(());
        }
        match side::update(&mut *self.held.session, self.name, |_| period.cloned()) {
            Err(error) => self.tolerate(error, "its period is not recorded"),
            written => written,
        }
    }

    /// Most runs matter more than their record. One that has a period to keep, or whose ending a
    /// wrapper is waiting for, fails closed.
    fn tolerate(&self, error: Error, consequence: &str) -> Result<()> {
        let must_record = self.due.is_some() || self.job.options.wrapper.is_loan;
        match error.kind() {
            // No work has started, so the lock might as well never have been taken.
            ErrorKind::Lost => Err(Error::new(ErrorKind::Store, error)),
            ErrorKind::Store if must_record && !self.may_forgive => {
                Err(error.explaining(format_args!(
                    "\"{}\" was not started, because its start must be recorded",
                    self.name
                )))
            }
            ErrorKind::Store => {
                let name = self.name;
                warn(format_args!("this run of \"{name}\" is locked but {consequence}: {error}"));
                Ok(())
            }
            _ => Err(error),
        }
    }

    fn note_slot(&mut self) {
        if self.slot > 1 {
            let slot = Some(self.slot);
            let set = |old: Option<Details>| Some(Details { slot, ..old.unwrap_or_default() });
            side::update(&mut *self.held.session, self.name, set).unwrap_or_else(hint);
        }
    }

    /// The record is all that tells of a crash, or of a failure under 0.1. So that goes into the
    /// history before the record is replaced.
    fn keep_failure(&mut self, previous: &Record) -> Result<()> {
        if !matches!(previous.status, State::Failed | State::Crashed) || previous.joblock.is_none()
        {
            return Ok(());
        }
        add_to_history(&mut *self.held.session, self.name, previous, &[])
    }

    /// Keeps when the failures began, which the new record does not say.
    fn note_failures(&mut self, previous: &Record) -> Result<()> {
        if !matches!(previous.status, State::Failed | State::Crashed) {
            return Ok(());
        }
        let session = &mut *self.held.session;
        side::update(session, self.name, |details: Option<Details>| {
            let details = details.unwrap_or_default();
            let since = details.failing_since(previous);
            let (latest, last_success) = (previous.finished, previous.last_success);
            let failing = since.map(|since| Failing { since, latest, last_success });
            Some(Details { failing, ..details })
        })
    }
}

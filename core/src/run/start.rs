//! Under the lock: whether the run starts, and the record of its start.

use std::time::Duration;

use super::cut_off::Sightings;
use super::declaration;
use super::job::Job;
use super::refusal;
use super::state::{Purpose, Recorded};
use crate::model::declaration::GivenSchedule;
use crate::model::limits::Limits;
use crate::model::notes::{NoteKind, Notes, Tally};
use crate::model::options::spelling::spelled;
use crate::model::used_period::WantedPeriod;
use crate::model::{format1, history};
use crate::store::{Hold, Loaded, Session, Start};
use crate::text::format_time;
use crate::warning::{warn, warn_if_terminal};
use crate::{Error, ErrorKind, PastRun, Record, Refusal, Result, State, sys};

const MAY_HAVE_RUN: &str = "it may have had its run in this period";

pub enum Decision {
    /// With what was stored of the start, unless the run goes on unrecorded.
    Started(Option<Box<Recorded>>),
    Refused(Refusal),
    /// The last run has lost the lock, and may not have stopped yet.
    Postponed,
}

pub struct Starter<'a> {
    pub job: &'a Job,
    pub slot: u32,
    pub session: &'a mut dyn Session,
    pub hold: &'a mut dyn Hold,
    pub period: Option<&'a WantedPeriod>,
    pub schedule: &'a GivenSchedule,
    pub sightings: &'a mut Sightings,
    /// Whether `fail_open` lets the run start although the store fails it.
    pub may_forgive: bool,
    pub is_threaded: bool,
}

impl Starter<'_> {
    pub fn decide(mut self, purpose: &Purpose) -> Result<Decision> {
        let decision = match purpose {
            Purpose::Start => self.start(None),
            Purpose::Resume { recorded, .. } => self.start(recorded.as_deref()),
            Purpose::Maintain => self.maintain(),
        };
        decision.map_err(|error| match error.kind() {
            // No work has started, so the lock might as well never have been taken.
            ErrorKind::Lost => Error::new(ErrorKind::Store, error),
            _ => error,
        })
    }

    /// Goes on with the `interrupted` run if no other has run since, and else starts a new one.
    fn start(&mut self, interrupted: Option<&Recorded>) -> Result<Decision> {
        let (kinds, limits) = (self.needed_notes(), Limits::given_in(&self.job.options));
        let Loaded { record, notes, now, visible } = self.hold.load(&kinds)?;
        if let (Some(interrupted), Ok(Some(stored))) = (interrupted, &record)
            && interrupted.record.is_same_run(stored)
        {
            return self.resume(interrupted.clone());
        }
        if self.is_paused(&notes, now)? {
            return Ok(Decision::Refused(Refusal::Paused));
        }
        let previous = self.usable(record)?.map(Record::unheld);
        if let Some(previous) = &previous
            && self.is_too_soon(&notes, previous, now)?
        {
            return Ok(Decision::Refused(Refusal::TooSoon));
        }
        if self.may_still_be_running() {
            return Ok(Decision::Postponed);
        }
        let Some(previous) = previous else { return Ok(Decision::Started(None)) };

        self.note_slots().unwrap_or_else(warn_if_terminal);
        let record = starting_record(self.job, self.slot, &previous, now);
        let marked = (!visible).then_some(false);
        let record = Record { marked, threaded: self.is_threaded, ..record };
        let period = self.period.map(|wanted| wanted.used_by(&record));
        let unlogged = self.unlogged(&previous)?;
        let start = Start { record: &record, period: period.as_ref(), unlogged: unlogged.as_ref() };
        let is_recorded = match self.hold.begin(&start) {
            Ok(()) => true,
            Err(error) => self.go_on_unrecorded(error).map(|()| false)?,
        };

        // `pause --all` finds holders by their records. A first run had none, so check again.
        if previous.status == State::Never && self.has_been_paused()? {
            if is_recorded {
                self.hold.take_back().unwrap_or_else(warn);
            }
            return Ok(Decision::Refused(Refusal::Paused));
        }
        // A record has no way to say that the default for `stalled` is switched off.
        let ends_default = is_recorded && limits.stalled_after == Some(Duration::MAX);
        if notes.limits.is_some() || ends_default {
            // Limits in a note count over the record's, so this run's have to go there too.
            let name = self.job.name_of_slot(self.slot);
            declaration::store_limits(name, limits, self.session).unwrap_or_else(warn);
        }
        if is_recorded {
            declaration::after_start(
                self.job,
                self.schedule,
                (&previous, &notes, now),
                self.session,
            )
            .unwrap_or_else(warn);
        }
        let prunes = history::is_time_to_prune(&record, &previous);
        Ok(Decision::Started(is_recorded.then(|| Box::new(Recorded { record, period, prunes }))))
    }

    /// The record of a run that was cut off is all that keeps the next from starting beside it.
    fn maintain(&mut self) -> Result<Decision> {
        self.hold.load(&[])?;
        Ok(if self.may_still_be_running() { Decision::Postponed } else { Decision::Started(None) })
    }

    fn resume(&mut self, mut recorded: Recorded) -> Result<Decision> {
        recorded.record.pid = Some(std::process::id());
        match self.hold.save(&recorded.record) {
            Ok(()) => Ok(Decision::Started(Some(Box::new(recorded)))),
            Err(error) => self.go_on_unrecorded(error).map(|()| Decision::Started(None)),
        }
    }

    fn name(&self) -> &str {
        self.job.name_of_slot(self.slot)
    }

    /// In a directory each one costs a system call.
    fn needed_notes(&self) -> Vec<NoteKind> {
        let mut kinds = NoteKind::PAUSES.to_vec();
        if self.job.options.writes_record() {
            kinds.push(NoteKind::Declaration);
        }
        if self.period.is_some() {
            kinds.push(NoteKind::Period);
        }
        if !Limits::given_in(&self.job.options).is_empty() {
            kinds.push(NoteKind::Limits);
        }
        kinds
    }

    fn is_paused(&self, notes: &Notes, now: jiff::Timestamp) -> Result<bool> {
        if self.job.is_paused(notes, now) {
            return Ok(true);
        }
        if let Some(error) = notes.error_among(&NoteKind::PAUSES)
            && !self.job.options.ignores_pause
        {
            self.fail_closed(error.clone(), "it may be paused")?;
        }
        Ok(false)
    }

    /// The pauses could be read a moment ago, so an error now is not worth losing the run for.
    fn has_been_paused(&mut self) -> Result<bool> {
        let (now, notes) = self.hold.confirm(&NoteKind::PAUSES)?;
        Ok(self.job.is_paused(&notes, now))
    }

    fn is_too_soon(
        &mut self,
        notes: &Notes,
        latest: &Record,
        now: jiff::Timestamp,
    ) -> Result<bool> {
        let Some(wanted) = self.period else { return Ok(false) };
        if let Some(error) = notes.error_among(&[NoteKind::Period]) {
            self.fail_closed(error.clone(), MAY_HAVE_RUN)?;
        }
        match &notes.period {
            Some(used) if wanted.is_implausible(used, now) => {
                warn(format_args!(
                    "ignoring the last period of \"{}\": a clock that was wrong put it at {}",
                    self.name(),
                    format_time(used.at)
                ));
                Ok(false)
            }
            Some(used) => {
                let name = self.job.name_of_slot(self.slot);
                refusal::is_too_soon(name, wanted, used, latest, || {
                    self.session
                        .history(name)
                        .or_else(|error| self.fail_closed(error, MAY_HAVE_RUN).map(|()| Vec::new()))
                })
            }
            None => Ok(false),
        }
    }

    fn may_still_be_running(&mut self) -> bool {
        let Some(run) = self.hold.cut_off_run() else { return false };
        if !self.sightings.has_stopped(run, self.job) {
            return true;
        }
        // A run that leaves the record as it is would leave the wait to every later one.
        if !self.job.options.writes_record() {
            self.hold.note_cut_off_run_has_stopped().unwrap_or_else(warn_if_terminal);
        }
        false
    }

    /// The record to go on from, or `None` if the run goes on unrecorded.
    fn usable(&self, loaded: Result<Option<Record>>) -> Result<Option<Record>> {
        match loaded {
            _ if !self.job.options.writes_record() => Ok(None),
            Ok(None) if self.period.is_some() => Err(Error::invalid(spelled(
                "[once_per] needs a record, and this path has none: use one that ends in .lock",
            ))),
            Ok(record) => Ok(record),
            Err(error) => self.go_on_unrecorded(error).map(|()| None),
        }
    }

    /// The last run, if its record may be all that tells of it.
    fn unlogged(&mut self, previous: &Record) -> Result<Option<PastRun>> {
        if !is_unlogged(previous) {
            return Ok(None);
        }
        let (_, notes) = self.hold.confirm(&[NoteKind::Tally])?;
        Ok(Some(PastRun::of(previous, notes.skipped_by(previous))))
    }

    /// Tells whoever looks at the job to look at its other slots too.
    fn note_slots(&mut self) -> Result<()> {
        if self.slot == 1 {
            return Ok(());
        }
        self.session.change_note(self.job.name(), |tally: Option<Tally>, _| {
            Some(tally.unwrap_or_default().with_slots())
        })
    }

    /// Most runs matter more than their record. One that has a period to use up does not.
    fn go_on_unrecorded(&self, error: Error) -> Result<()> {
        if error.kind() != ErrorKind::Store {
            return Err(error);
        }
        if self.period.is_some() && !self.may_forgive {
            return self.fail_closed(error, "its start must be recorded");
        }
        warn(format_args!("this run of \"{}\" is locked but not recorded: {error}", self.name()));
        Ok(())
    }

    fn fail_closed(&self, error: Error, because: &str) -> Result<()> {
        let name = self.name();
        if !self.may_forgive {
            return Err(
                error.explaining(format_args!("\"{name}\" was not started, because {because}"))
            );
        }
        warn(format_args!("running \"{name}\" although {because}: {error}"));
        Ok(())
    }
}

/// The record of the run that this process starts `now`.
pub fn starting_record(job: &Job, slot: u32, previous: &Record, now: jiff::Timestamp) -> Record {
    let process = (std::process::id(), sys::host_name());
    let record = previous.clone().next(job.name_of_slot(slot), slot, process, now);
    record.with_limits(Limits::given_in(&job.options))
}

/// Whether the record of a run that is over may be all that tells of it.
pub fn is_unlogged(previous: &Record) -> bool {
    previous.status == State::Crashed || format1::is_format_of(previous)
}

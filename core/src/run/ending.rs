//! The end of a run: its record, its history, and the release.

use jiff::Timestamp;

use super::{Held, Outcome, Recorded, Run};
use crate::record::Content;
use crate::side::history::{self, PastRun};
use crate::side::notes::Tally;
use crate::side::{self, Part, output};
use crate::store::{Hold, Holder, Look, Session};
use crate::warning::{hint, warn};
use crate::{Error, ErrorKind, Record, Result, State, Status, sys};

impl Run {
    /// Records the ending and releases the lock. The only error is that the lock was lost.
    ///
    /// For a wrapper it answers the status that the run left.
    pub fn end(mut self) -> Result<Option<Status>> {
        if self.is_held()
            && let Some(loan) = &mut self.loan
        {
            loan.wait_for_return();
        }
        let ending = self.record_ending()?;
        let status = ending
            .filter(|_| self.job.options.wrapper.is_command)
            .and_then(|it| self.status_after(it));
        if let Some(Held { hold, .. }) = self.held.take() {
            hold.release();
        }
        Ok(status)
    }

    /// Records the ending but keeps the lock, which is all that a process that is about to exit
    /// does. The only error is that the lock was lost.
    pub fn record_ending(&mut self) -> Result<Option<Record>> {
        self.take_failure_of_borrower();
        let is_left_to_a_child = self.is_left_to_a_child();
        let lost_by_lender = self.lender.as_mut().and_then(|lender| lender.confirm().err());
        if let Some(error) = &lost_by_lender {
            self.fail(error);
        }
        let Some(held) = &mut self.held else { return Ok(None) };
        let now = held.hold.confirm()?;
        if is_left_to_a_child
            || (self.shared_since.is_some()
                && self.recorded.as_ref().is_some_and(|ours| held.is_taken_over(&ours.record)))
        {
            self.recorded = None;
        }
        match (self.write_ending(now), lost_by_lender) {
            (_, Some(lost)) => Err(lost),
            (Err(error), _) if error.kind() != ErrorKind::Lost => {
                warn(format_args!("the end of the run is not recorded: {error}"));
                Ok(None)
            }
            (written, _) => written,
        }
    }

    /// Releases the lock of work that never began, and puts back what its start replaced.
    pub fn retract(mut self) {
        let name = self.lock_name().to_owned();
        let Some(Held { mut session, mut hold }) = self.held.take() else { return };
        if hold.confirm().is_err() {
            return;
        }
        if let Some(Recorded { previous, period, previous_period, .. }) = self.recorded {
            if period.is_some() {
                side::update(&mut *session, &name, |_| previous_period.clone())
                    .unwrap_or_else(warn);
            }
            hold.save(&previous).unwrap_or_else(warn);
        }
        hold.release();
    }

    /// Lends the lock of a [`Maintain`](super::Purpose::Maintain) contest to `change`, and releases.
    pub fn maintain<T>(
        mut self,
        change: impl FnOnce(&mut dyn Session, &mut dyn Hold) -> Result<T>,
    ) -> Result<T> {
        let Some(Held { mut session, mut hold }) = self.held.take() else {
            return Err(Error::lost(self.lock_name(), "it was never taken"));
        };
        let changed = change(&mut *session, &mut *hold);
        hold.release();
        changed
    }

    /// A borrower's failure says more than the exit code of the job that it was part of.
    pub fn take_failure_of_borrower(&mut self) {
        let Some((failure, trace)) = self.loan.as_mut().and_then(|loan| loan.take_failure()) else {
            return;
        };
        let is_only_a_code = |own: &crate::record::Failure| own.error.starts_with("exit code ");
        if self.failure.as_ref().is_none_or(is_only_a_code) {
            self.fail(&failure.error);
        }
        if self.failure.as_ref().is_some_and(|own| own.exit_code.is_none()) {
            self.report(&Outcome::Exit(failure.exit_code.unwrap_or(0)));
        }
        if self.output.is_empty() {
            self.output = trace;
        }
    }

    /// Whether a forked child still has the lock, and so goes on with the run.
    fn is_left_to_a_child(&mut self) -> bool {
        if self.recorded.is_none() || self.shared_since.is_none_or(|forks| forks == sys::forks()) {
            return false;
        }
        self.shared_since = Some(sys::forks());
        self.carrier().is_some_and(|carrier| !carrier.reclaim())
    }

    /// The record comes last. A run that is killed before it reads crashed, which is the safe side.
    fn write_ending(&mut self, now: Timestamp) -> Result<Option<Record>> {
        let name = self.lock_name().to_owned();
        let (Some(held), Some(recorded)) = (&mut self.held, &self.recorded) else {
            return Ok(None);
        };
        let session = &mut *held.session;
        let ending = recorded.record.clone().ended(self.failure.as_ref(), now);

        if let Some(period) = &recorded.period {
            // If this fails, the record still tells the next run how this one ended.
            let mut ended = period.clone();
            ended.status = ending.status;
            side::update(session, &name, |_| Some(ended.clone())).unwrap_or_else(warn);
        }
        let is_routine = ending.status == State::Complete
            && recorded.previous.status == State::Complete
            && self.output.is_empty();
        if !(is_routine && history::is_one_of_a_flood(&(session.place() + &name), now)) {
            add_to_history(session, &name, &ending, &self.output).unwrap_or_else(hint);
        }
        held.hold.save(&ending)?;
        Ok(Some(ending))
    }

    fn status_after(&mut self, ending: Record) -> Option<Status> {
        let name = self.lock_name().to_owned();
        let session = &mut self.held.as_mut()?.session;
        let path = self.job.store.lock_file(&name).map(|file| file.to_string_lossy().into());
        let path = path.unwrap_or_else(|| session.place());
        let look = Look {
            sides: session.load(&name, &Part::OF_A_STATUS),
            ..Look::blank(&name, path, Holder::Nobody, ending.finished?)
        };
        Status::judge(Look { content: Content::Record(ending), ..look }, &self.job.options).ok()
    }
}

pub fn add_to_history(
    session: &mut dyn Session,
    name: &str,
    ending: &Record,
    output: &[u8],
) -> Result<()> {
    let tally = session.load(name, &[Part::Tally]).readable::<Tally>().unwrap_or_default();
    let run = PastRun::of(ending, tally.skipped_by(ending.started));
    history::add(session, name, &run)?;
    if output.is_empty() { Ok(()) } else { output::add(session, name, &run, output) }
}

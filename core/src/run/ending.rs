//! The end of a run: its record, its history, and the release.

use super::{Held, Outcome, Recorded, Run};
use crate::model::record::{Content, Failure};
use crate::side::history::{self, PastRun};
use crate::side::notes::Tally;
use crate::side::{self, Part, output};
use crate::store::{Hold, Holder, Look, Session};
use crate::warning::{hint, warn};
use crate::wrapper::Lender;
use crate::{Error, ErrorKind, Record, Result, State, Status, sys};

impl Run {
    /// Records the ending and releases the lock. The only error is that the lock was lost.
    ///
    /// For a wrapper it answers the status that the run left.
    pub fn end(mut self) -> Result<Option<Status>> {
        if self.loan.is_some()
            && self.is_held()
            && let Some(loan) = &mut self.loan
        {
            loan.wait_for_return();
        }
        let status = match self.record_ending()? {
            Some(ending) if self.job.options.wrapper.is_command => self.status_after(ending),
            _ => None,
        };
        if let Some(Held { hold, .. }) = self.held.take() {
            hold.release();
        }
        Ok(status)
    }

    /// Records the ending but keeps the lock, which is all that a process that is about to exit
    /// does. The only error is that the lock was lost.
    pub fn record_ending(&mut self) -> Result<Option<Record>> {
        self.take_failure_of_borrower();
        // A borrower that has lost the lock still tells its wrapper, whose run fails with it.
        let lent = self.lender.as_mut().map_or(Ok(()), Lender::confirm);
        if let Err(lost) = &lent {
            self.fail(lost);
        }
        let ending = match self.write_ending() {
            Err(error) if error.kind() != ErrorKind::Lost => {
                warn(format_args!("the end of the run is not recorded: {error}"));
                None
            }
            written => written?,
        };
        lent.map(|()| ending)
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
        if self.failure.as_ref().is_none_or(Failure::is_only_a_code) {
            self.fail(&failure.error);
        }
        if self.failure.as_ref().is_some_and(|own| own.exit_code.is_none()) {
            self.report(&Outcome::Exit(failure.exit_code.unwrap_or(0)));
        }
        if self.output.is_empty() {
            self.output = trace;
        }
    }

    /// `joblock stop` can signal only the holder of a file.
    fn fail_if_signalled_to_stop(&mut self) {
        let is_a_file = self.carrier().is_some_and(|carrier| carrier.timing().is_none());
        if is_a_file && let Some(stop) = self.stop_request().filter(|stop| stop.signalled) {
            self.fail(format_args!("stopped by {}", stop.by));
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
    fn write_ending(&mut self) -> Result<Option<Record>> {
        if self.is_left_to_a_child() {
            self.recorded = None;
        }
        self.fail_if_signalled_to_stop();
        let name = self.lock_name().to_owned();
        let Some(held) = &mut self.held else { return Ok(None) };
        let now = held.hold.confirm()?;
        let Some(recorded) = &self.recorded else { return Ok(None) };
        if self.shared_since.is_some() && held.is_taken_over(&recorded.record) {
            return Ok(None);
        }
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
    let run = PastRun::of(ending, tally.skipped_by(ending));
    history::add(session, name, &run)?;
    if output.is_empty() { Ok(()) } else { output::add(session, name, &run, output) }
}

//! Taking part in the run of a wrapper that was given `--lend`.
//!
//! The loan is a lock file of its own, in a temporary directory. The borrower runs an ordinary job
//! there, so a second borrower is busy, and the wrapper finds a failure in that job's history.
//!
//! When its job has ended the wrapper takes the loan's lock, and keeps it until it has released the
//! real one. A borrower takes the loan's lock and then looks at the real one. So either the wrapper
//! waits for the borrower, or the borrower sees that the run is over.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::own_wrapper;
use crate::model::declaration::GivenSchedule;
use crate::model::limits::Limits;
use crate::model::notes::{NoteKind, Notes, Stop};
use crate::model::token::Token;
use crate::model::used_period::WantedPeriod;
use crate::run::{Acquisition, Job, Purpose, Run, declaration};
use crate::store::{Carrier, Ending, FileStore, Hold, Loaded, Session, Start};
use crate::warning::warn;
use crate::{Error, Options, Record, Result};

/// A wrapper above this process that holds a job's lock and lends it.
pub struct Lender {
    pub token: Token,
    /// The job that was asked for, the lock of it that the wrapper has, and a session in its store.
    job: Job,
    name: String,
    session: Box<dyn Session>,
}

impl Lender {
    pub fn of(job: &Job) -> Option<Self> {
        // A shared lock cannot stand in for one that excludes everybody.
        let lends = |token: &Token| token.loan.is_some() && (job.wanted.shared || !token.shared);
        let tokens = Token::inherited();
        if !tokens.iter().any(lends) {
            return None;
        }
        let mut session = job.store.open().ok()?;
        let (token, name) = own_wrapper::nearest_holder(tokens, job, &mut *session)?;
        lends(&token).then(|| Self { token, job: job.clone(), name, session })
    }

    /// Asks for the loan. The wrapper's run has had its pause looked at already.
    pub fn acquisition(&self) -> Result<Acquisition> {
        self.check_promises()?;
        let file = Path::new(self.token.loan.as_deref().unwrap_or_default());
        if !file.exists() {
            return Err(self.cannot_borrow(format_args!("{} is out of reach", file.display())));
        }
        let own = &self.job.options;
        let options = Options {
            wait: own.wait,
            cancel: own.cancel.clone(),
            shared: Some(self.token.shared),
            // A second borrower in the wrapper's period is too soon, however long its run has lasted.
            once_per: own.once_per.clone(),
            at: own.once_per.as_ref().and(self.token.period.as_ref()).map(|period| period.1),
            retry_failed: own.retry_failed,
            zone: own.zone.clone(),
            ..Options::new()
        };
        let loan = Job::in_store(self.job.name(), options, Arc::new(FileStore::of_file(file)?))?;
        Acquisition::new(loan, Purpose::Start)
    }

    /// Makes a run on the loan a part of the wrapper's, unless that has ended meanwhile.
    pub fn admit(mut self, mut run: Run) -> Result<Option<Run>> {
        if !self.holds_the_lock() {
            run.retract();
            return Ok(None);
        }
        if run.record().is_none() && !self.token.shared {
            run.retract();
            return Err(self.cannot_borrow("the wrapper would not learn how the work ended"));
        }
        self.store_declaration().unwrap_or_else(warn);
        let started = run.record().and_then(|record| record.started);
        run.decorate_hold(|loan| Box::new(Borrowed { loan, started, lender: self }));
        Ok(Some(run))
    }

    pub fn holds_the_lock(&mut self) -> bool {
        self.confirm().is_ok()
    }

    /// The wrapper has taken the lock, so only it can keep what these options promise.
    fn check_promises(&self) -> Result<()> {
        let (options, token) = (&self.job.options, &self.token);
        let slots = options.slot_count();
        if slots != token.slots {
            let cure = match slots {
                1 => "take --slots off that `joblock run`".into(),
                _ => format!("give that `joblock run` --slots {slots}"),
            };
            return Err(self.cannot_borrow(format_args!("their slots differ: {cure}")));
        }
        let (Some(period), Some(wanted)) = (&options.once_per, WantedPeriod::of(options)?) else {
            return Ok(());
        };
        match &token.period {
            Some((_, at)) if token.keeps(period) => {
                if options.at.is_none() || wanted.includes(*at) {
                    return Ok(());
                }
                Err(self.cannot_borrow(
                    "it runs for another period: give that `joblock run` the same --at",
                ))
            }
            _ => Err(self.cannot_borrow(format_args!(
                "it does not keep this period: give that `joblock run` --once-per '{}'",
                period.spelling()
            ))),
        }
    }

    fn store_declaration(&mut self) -> Result<()> {
        if self.token.run.is_none() {
            return Ok(());
        }
        let given = GivenSchedule::of(&self.job.options)?;
        if given != GivenSchedule::default() {
            declaration::store(self.job.name(), &given, None, &mut *self.session)?;
        }
        let limits = Limits::given_in(&self.job.options);
        declaration::store_limits(&self.name, limits, &mut *self.session)
    }

    /// The request that the wrapper's run should stop.
    fn stop_request(&mut self) -> Option<Stop> {
        let stop = self.session.look_at(&self.name).ok()?.notes.stop;
        stop.filter(|stop| stop.started == self.token.started)
    }

    fn confirm(&mut self) -> Result<()> {
        let lost =
            |cause: &dyn std::fmt::Display| Error::lost(format_args!("\"{}\"", self.name), cause);
        match own_wrapper::holds(&self.token, &*self.job.store, &mut *self.session, &self.name) {
            Ok(true) => Ok(()),
            Ok(false) => Err(lost(&"the wrapper that lent it no longer holds it")),
            Err(error) => Err(lost(&error)),
        }
    }

    /// Not a store's error, which `fail_open` would forgive by running unlocked.
    fn cannot_borrow(&self, cause: impl std::fmt::Display) -> Error {
        Error::invalid(format_args!(
            "cannot borrow \"{}\" from its wrapper: {cause}",
            self.token.job
        ))
    }
}

/// The loan's lock, which counts as held only while the wrapper has the real one.
struct Borrowed {
    loan: Box<dyn Hold>,
    /// The start of the run on the loan.
    started: Option<Timestamp>,
    lender: Lender,
}

impl Hold for Borrowed {
    fn confirm(&mut self, kinds: &[NoteKind]) -> Result<(Timestamp, Notes)> {
        // The loan's comes first, since it keeps descriptors that are not ours from being closed.
        let (now, mut notes) = self.loan.confirm(kinds)?;
        self.lender.confirm()?;
        if kinds == [NoteKind::Stop] {
            notes.stop = self.lender.stop_request().map(|it| Stop { started: self.started, ..it });
        }
        Ok((now, notes))
    }

    fn is_held(&mut self) -> bool {
        self.loan.is_held() && self.lender.holds_the_lock()
    }

    fn poll_stop(&mut self) -> Option<Stop> {
        None
    }

    fn load(&mut self, kinds: &[NoteKind]) -> Result<Loaded> {
        self.loan.load(kinds)
    }

    fn begin(&mut self, start: &Start) -> Result<()> {
        self.loan.begin(start)
    }

    fn take_back(&mut self) -> Result<()> {
        self.loan.take_back()
    }

    fn save(&mut self, record: &Record) -> Result<()> {
        self.loan.save(record)
    }

    fn end(&mut self, ending: &Ending) -> Result<()> {
        self.loan.end(ending)
    }

    fn clear(&mut self) -> Result<()> {
        self.loan.clear()
    }

    fn release(self: Box<Self>) {
        self.loan.release();
    }

    fn carrier(&mut self) -> &mut dyn Carrier {
        self.loan.carrier()
    }
}

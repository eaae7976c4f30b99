//! One run of a job, from taking its lock to recording its ending.

use std::fmt::Display;
use std::time::Duration;

use crate::record::Failure;
use crate::store::{Hold, Store, Taken, Wait};
use crate::sys::{self, Process};
use crate::warning::warn;
use crate::{Attempt, Error, ErrorKind, Options, Record, Result, text};

/// How long `adopt` waits when it has to retake the lock: the parent may be still on its way out.
const PARENT_EXIT_TIME: Duration = Duration::from_secs(1);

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
    /// `None` when `fail_open` lets the work run unlocked.
    hold: Option<Box<dyn Hold>>,
    /// What the run wrote at its start, if it could.
    record: Option<Record>,
    failure: Option<Failure>,
    /// Set when forked children keep the lock: how often the process had forked by then.
    shared_since: Option<u64>,
}

impl Run {
    pub fn start(
        store: &dyn Store,
        name: &str,
        options: &Options,
        process: Process,
    ) -> Result<Attempt<Self>> {
        Self::take(store, name, options, process, None)
    }

    /// Takes the lock for a new run, or for the `interrupted` one if no other has run since.
    fn take(
        store: &dyn Store,
        name: &str,
        options: &Options,
        process: Process,
        interrupted: Option<&Record>,
    ) -> Result<Attempt<Self>> {
        let mut run = Self { hold: None, record: None, failure: None, shared_since: None };
        let next = |previous: Record, now| match interrupted {
            Some(record) if record.is_same_run(&previous) => record.clone(),
            _ => previous.next(name, options, process.id, now),
        };
        let taken = store.take(name, &Wait::new(options)).and_then(|mut taken| {
            if let Taken::Won(hold) = &mut taken {
                match hold.begin(&next) {
                    Ok(record) => run.record = record,
                    // No work has started, so the lock might as well never have been taken.
                    Err(error) if error.kind() == ErrorKind::Lost => {
                        return Err(Error::new(ErrorKind::Store, error));
                    }
                    Err(error) if error.kind() == ErrorKind::Invalid => return Err(error),
                    Err(error) => warn(format_args!(
                        "this run of \"{name}\" is locked but not recorded: {error}"
                    )),
                }
            }
            Ok(taken)
        });
        match taken {
            Ok(Taken::Won(hold)) => run.hold = Some(hold),
            Ok(Taken::Busy(look)) => return Attempt::busy(*look, options),
            Err(error) if options.fail_open && error.kind() == ErrorKind::Store => {
                warn(format_args!("running \"{name}\" without its lock: {error}"));
            }
            Err(error) => return Err(error),
        }
        Ok(Attempt::Won(run))
    }

    pub fn hold(&self) -> Option<&dyn Hold> {
        self.hold.as_deref()
    }

    pub fn held(&mut self) -> bool {
        self.hold.as_mut().is_some_and(|hold| hold.held())
    }

    pub fn number(&self) -> Option<u64> {
        self.record.as_ref()?.run
    }

    pub fn fail(&mut self, error: impl Display) {
        let exit_code = self.failure.as_ref().and_then(|failure| failure.exit_code);
        let message = text::mask_passwords(&error.to_string());
        let error = if message.is_empty() { "failed".to_owned() } else { message };
        self.failure = Some(Failure { error, exit_code });
    }

    /// An exit code says less than a message does, so it leaves an earlier one in place.
    pub fn report(&mut self, outcome: &Outcome) {
        match *outcome {
            Outcome::Exit(0) => {}
            Outcome::Exit(code) => {
                let error =
                    self.failure.take().map_or_else(|| format!("exit code {code}"), |f| f.error);
                self.failure = Some(Failure { error, exit_code: Some(code) });
            }
            Outcome::Error(ref error) => self.fail(error),
        }
    }

    /// Lets forked children keep the lock from now on.
    pub fn share_with_children(&mut self) {
        self.shared_since = Some(sys::forks());
        if let Some(hold) = &mut self.hold {
            hold.share_with_children();
        }
    }

    /// Makes this run `process`'s own, with the lock that it inherited or else by taking it again.
    pub fn adopt(
        mut self,
        store: &dyn Store,
        name: &str,
        options: &Options,
        process: Process,
    ) -> Result<Attempt<Self>> {
        if let Some(record) = &mut self.record {
            record.pid = Some(process.id);
        }
        if self.held() {
            if let (Some(hold), Some(record)) = (&mut self.hold, &self.record) {
                hold.update(record).unwrap_or_else(warn);
            }
            return Ok(Attempt::Won(self));
        }
        let interrupted = self.record.take();
        self.abandon();
        let options = options.clone().wait(PARENT_EXIT_TIME);
        Self::take(store, name, &options, process, interrupted.as_ref())
    }

    /// Lets go of whatever is left of a lock that is known to be lost.
    pub fn abandon(self) {
        let _ = self.hold.map(|hold| hold.release(None));
    }

    /// Records the ending but keeps the lock, for a process that is about to exit.
    pub fn record_ending(&mut self) -> Result<()> {
        match (self.ending(), &mut self.hold) {
            (Some(ending), Some(hold)) => hold.update(&ending),
            _ => Ok(()),
        }
    }

    /// Records the ending and releases the lock. The only error is that the lock was lost.
    pub fn end(mut self) -> Result<()> {
        let ending = self.ending();
        match self.hold.map_or(Ok(()), |hold| hold.release(ending.as_ref())) {
            Err(error) if error.kind() != ErrorKind::Lost => {
                warn(format_args!("the end of the run is not recorded: {error}"));
                Ok(())
            }
            released => released,
        }
    }

    /// The record to leave behind, unless the run goes on in a child or was adopted by one.
    fn ending(&mut self) -> Option<Record> {
        let (hold, record) = (self.hold.as_mut()?, self.record.as_ref()?);
        if let Some(forks) = &mut self.shared_since {
            if *forks != sys::forks() && !hold.reclaim() {
                self.record = None;
                return None;
            }
            *forks = sys::forks();
            if hold
                .read()
                .is_some_and(|stored| !stored.is_same_run(record) || stored.pid != record.pid)
            {
                return None;
            }
        }
        Some(record.clone().ended(self.failure.as_ref(), hold.now()))
    }
}

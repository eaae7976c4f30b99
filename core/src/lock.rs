//! Holding a lock for a piece of work: the guard, and `with_lock`.

use std::fmt::{self, Display};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use crate::registry::Entry;
use crate::run::{Outcome, Run};
use crate::store::{self, Look};
use crate::sys::Process;
use crate::warning::warn;
use crate::{Options, Result, Status, name};

/// What came of trying for a lock. Busy is an ordinary answer, not an error.
#[derive(Debug)]
#[must_use]
pub enum Attempt<T> {
    /// The lock was taken (or, with `fail_open`, the store could not be used).
    Won(T),
    /// Another run holds the lock.
    Busy(Box<Status>),
}

impl<T> Attempt<T> {
    /// The value, unless the lock was busy.
    pub fn won(self) -> Option<T> {
        match self {
            Self::Won(value) => Some(value),
            Self::Busy(_) => None,
        }
    }

    /// Converts the value, unless the lock was busy.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Attempt<U> {
        match self {
            Self::Won(value) => Attempt::Won(convert(value)),
            Self::Busy(holder) => Attempt::Busy(holder),
        }
    }

    pub(crate) fn busy(look: Look, options: &Options) -> Result<Self> {
        Ok(Self::Busy(Box::new(Status::judge(look, options)?)))
    }
}

/// Runs `work` under the job's lock, unless another run holds it.
///
/// `Err` or a panic from `work` is recorded as a failure, and goes on unchanged.
///
/// ```
/// use joblock::{Attempt, Options};
///
/// # let directory = tempfile::tempdir()?;
/// let options = Options::new().store(directory.path());
/// let attempt = joblock::with_lock("payouts", &options, || Err::<(), _>("the bank is offline"))?;
///
/// assert!(matches!(attempt, Attempt::Won(Err("the bank is offline"))));
/// let status = joblock::status("payouts", &options)?;
/// assert_eq!(status.error.as_deref(), Some("the bank is offline"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn with_lock<T, E: Display>(
    name: &str,
    options: &Options,
    work: impl FnOnce() -> std::result::Result<T, E>,
) -> Result<Attempt<std::result::Result<T, E>>> {
    let lock = match Lock::acquire(name, options)? {
        Attempt::Won(lock) => lock,
        Attempt::Busy(holder) => return Ok(Attempt::Busy(holder)),
    };
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => lock.release().map(|()| Attempt::Won(Ok(value))),
        Ok(Err(error)) => {
            lock.fail(&error);
            Ok(Attempt::Won(Err(error)))
        }
        Err(panic) => {
            let literal = panic.downcast_ref::<&str>().copied();
            let message = literal.or(panic.downcast_ref::<String>().map(String::as_str));
            lock.fail(format_args!("panicked: {}", message.unwrap_or("no message")));
            drop(lock);
            panic::resume_unwind(panic)
        }
    }
}

/// A held lock. Dropping it records the run's ending and releases it.
///
/// The run is complete unless [`fail`](Self::fail) was called or the thread is panicking. A guard
/// cannot see an early return through `?`; [`with_lock`] can. In a forked child it holds nothing
/// and does nothing.
///
/// ```
/// use joblock::{Lock, Options};
///
/// # let directory = tempfile::tempdir()?;
/// let options = Options::new().store(directory.path());
/// if let Some(lock) = Lock::acquire("import", &options)?.won() {
///     assert!(Lock::acquire("import", &options)?.won().is_none());
///     lock.fail("3 rows were rejected");
///     lock.release()?;
/// }
/// assert_eq!(joblock::status("import", &options)?.failures, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "the lock is released when this is dropped"]
pub struct Lock {
    entry: Option<Arc<Entry>>,
    number: Option<u64>,
}

impl Lock {
    /// Takes the job's lock and records the start of a run, unless another run holds it.
    pub fn acquire(name: &str, options: &Options) -> Result<Attempt<Self>> {
        name::check(name)?;
        let process = Process::current();
        let attempt = Run::start(&*store::choose(options)?, name, options, process)?;
        Ok(attempt.map(|run| Self {
            number: run.number(),
            entry: Some(Entry::register(run, process, None)),
        }))
    }

    /// Whether the lock is still ours. It is not after a lost database connection, in a forked
    /// child, or when `fail_open` let the work run without it.
    pub fn held(&self) -> bool {
        self.with(Run::held).unwrap_or(false)
    }

    /// The record's `run`, unless this run could not be recorded. While the record lasts, each
    /// holder's is greater than the one before, so in a database it can serve as a fencing token.
    pub fn run_number(&self) -> Option<u64> {
        self.number
    }

    /// Makes this run end as failed, with `error` as the reason. The lock stays held.
    pub fn fail(&self, error: impl Display) {
        self.report(&Outcome::Error(error.to_string()));
    }

    /// Like [`fail`](Self::fail), for work that may end with an exit code.
    #[doc(hidden)]
    pub fn report(&self, outcome: &Outcome) {
        if *outcome != Outcome::Exit(0) {
            self.with(|run| run.report(outcome));
        }
    }

    /// Records the run's ending and releases the lock. If the lock was lost in mid-run this is an
    /// error, where dropping the guard only warns.
    pub fn release(mut self) -> Result<()> {
        self.end()
    }

    /// Whether the lock can be lost in mid-run, as a database's can, so that [`held`](Self::held) is
    /// worth watching.
    #[doc(hidden)]
    pub fn can_be_lost(&self) -> bool {
        self.with(|run| run.hold().is_some_and(|hold| hold.can_be_lost())).unwrap_or(false)
    }

    /// Copies of the descriptors that carry the lock, for a wrapper to pass to its job. Whoever has
    /// them keeps the lock if this process is killed, but not past its release.
    #[cfg(unix)]
    #[doc(hidden)]
    pub fn descriptors(&self) -> std::io::Result<Vec<std::os::fd::OwnedFd>> {
        self.with(|run| run.hold().map(|hold| hold.descriptors()))
            .flatten()
            .unwrap_or(Ok(Vec::new()))
    }

    fn with<T>(&self, action: impl FnOnce(&mut Run) -> T) -> Option<T> {
        self.entry.as_ref()?.with(action)
    }

    fn end(&mut self) -> Result<()> {
        self.entry.take().and_then(|entry| entry.take()).map_or(Ok(()), Run::end)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.fail("panicked");
        }
        self.end().unwrap_or_else(warn);
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Lock").field("run_number", &self.run_number()).finish()
    }
}

//! The guard of a lock that is held.

use std::fmt::{self, Display};
use std::sync::Arc;

use crate::process::registry::Entry;
use crate::run::{Outcome, Run};
use crate::warning::warn;
use crate::{Handle, Result};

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
    pub(crate) handle: Handle,
}

impl Lock {
    pub(crate) fn of(entry: Arc<Entry>) -> Self {
        Self { handle: Handle(entry) }
    }

    /// A handle on this run, which cannot release it.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// See [`Handle::held`].
    pub fn held(&self) -> bool {
        self.handle.held()
    }

    /// See [`Handle::run_number`].
    pub fn run_number(&self) -> Option<u64> {
        self.handle.run_number()
    }

    /// See [`Handle::slot`].
    pub fn slot(&self) -> u32 {
        self.handle.slot()
    }

    /// See [`Handle::stop_requested`].
    pub fn stop_requested(&self) -> bool {
        self.handle.stop_requested()
    }

    /// See [`Handle::fail`].
    pub fn fail(&self, error: impl Display) {
        self.handle.fail(error);
    }

    /// See [`Handle::checkpoint`].
    pub fn checkpoint(&self) {
        self.handle.checkpoint();
    }

    /// Records the run's ending and releases the lock. If the lock was lost in mid-run this is an
    /// error, where dropping the guard only warns.
    pub fn release(self) -> Result<()> {
        self.finish()
    }
}

/// For the bindings, whose objects outlive their release and are shared between threads.
#[doc(hidden)]
impl Lock {
    /// Like [`release`](Self::release). A second call does nothing.
    pub fn finish(&self) -> Result<()> {
        self.take_run().map_or(Ok(()), Run::end)
    }

    /// Ends work that is leaving by an exception or an exit. That goes on unchanged, so a lock that
    /// was lost only warns.
    pub fn abort(&self, outcomes: &[Outcome]) {
        for outcome in outcomes {
            self.report(outcome);
        }
        self.finish().unwrap_or_else(warn);
    }

    /// Releases the lock of work that never began, and leaves no trace of the run.
    pub fn retract(&self) {
        if let Some(run) = self.take_run() {
            run.retract();
        }
    }

    pub fn report(&self, outcome: &Outcome) {
        self.handle.report(outcome);
    }

    pub fn keep_output(&self, output: &[u8]) {
        self.handle.keep_output(output);
    }

    /// A `single_instance` ends only with its process or request.
    fn take_run(&self) -> Option<Run> {
        if self.handle.0.scope.is_instance() { None } else { self.handle.0.take() }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if std::thread::panicking() && !self.handle.0.scope.is_instance() {
            self.handle.0.with(|run| {
                if run.failure().is_none() {
                    run.fail("panicked");
                }
            });
        }
        self.abort(&[]);
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Lock").field("run_number", &self.run_number()).finish()
    }
}

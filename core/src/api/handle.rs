//! A handle on a run, for the work inside it.

use std::fmt::{self, Display};
use std::sync::Arc;

use crate::process::Scope;
use crate::process::registry::{self, Entry};
use crate::run::{Outcome, Run};

/// The run of this job that this process holds, if any. With several slots, this thread's own comes
/// first.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let options = joblock::Options::new().store(directory.path());
/// if joblock::single_instance("collector", &options)? {
///     // After each piece of work:
///     if let Some(run) = joblock::current("collector") {
///         run.checkpoint();
///     }
/// }
/// assert!(joblock::status("collector", &options)?.last_success.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn current(name: &str) -> Option<Handle> {
    current_in(name, Scope::call())
}

/// Like [`current`], but the run of `caller`'s own task comes first.
pub fn current_in(name: &str, caller: Scope) -> Option<Handle> {
    let own =
        registry::all().into_iter().filter(|entry| entry.job.name() == name && entry.is_ours());
    own.max_by_key(|entry| entry.scope.nearness_to(caller)).map(Handle)
}

/// A handle on a run. It cannot release the lock. After the release, or in a forked child, it holds
/// nothing and does nothing.
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Entry>);

impl Handle {
    /// Whether the lock is still ours. It is not after a lost database connection, in a forked
    /// child, or when `fail_open` let the work run without it.
    pub fn held(&self) -> bool {
        self.0.with(Run::is_held).unwrap_or(false)
    }

    /// The record's `run`, unless this run could not be recorded. While the record lasts, each
    /// holder's is greater than the one before, so in a database it can serve as a fencing token.
    pub fn run_number(&self) -> Option<u64> {
        self.0.number
    }

    /// Which of the job's [`slots`](crate::Options::slots) the run has, from 1.
    pub fn slot(&self) -> u32 {
        self.0.slot
    }

    /// Makes this run end as failed, with `error` as the reason. The lock stays held.
    pub fn fail(&self, error: impl Display) {
        self.report(&Outcome::Error(error.to_string()));
    }

    /// Says that a run which goes on for ever has done a piece of its work: it sets `last_success`
    /// and clears earlier runs' failures. It does nothing within a second of the last one.
    pub fn checkpoint(&self) {
        self.0.with(Run::checkpoint);
    }

    /// Like [`fail`](Self::fail), for work that may end with an exit code.
    #[doc(hidden)]
    pub fn report(&self, outcome: &Outcome) {
        if *outcome != Outcome::Exit(0) {
            self.0.with(|run| run.report(outcome));
        }
    }

    /// Has the end of `output` kept with the run's history.
    #[doc(hidden)]
    pub fn keep_output(&self, output: &[u8]) {
        self.0.with(|run| run.keep_output(output));
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Handle").field("run_number", &self.run_number()).finish()
    }
}

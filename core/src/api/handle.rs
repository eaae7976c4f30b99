//! A handle on a run, for the work inside it.

use std::fmt::{self, Display};
use std::sync::Arc;

use crate::process::registry::{self, Entry};
use crate::run::{Outcome, Run};

/// The run of this job that this thread holds. Failing that, it is the process's `single_instance`
/// or the main thread's only run, but never the run of any other thread.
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
    current_in(name, &[])
}

/// Like [`current`], for a caller in one of this thread's tasks. Its `lineage` is that task, then the
/// one that started it, and so on.
pub fn current_in(name: &str, lineage: &[u64]) -> Option<Handle> {
    let mut runs = registry::all();
    runs.retain(|run| run.job.name() == name && run.is_ours());
    for &task in lineage.iter().chain(&[0]) {
        if let Some(own) = runs.iter().rfind(|run| run.scope.is_task(task)) {
            return Some(Handle(own.clone()));
        }
    }
    runs.retain(|run| run.scope.is_above_all());
    match &runs[..] {
        [only] => Some(Handle(only.clone())),
        _ => None,
    }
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

    /// Whether `joblock stop` has asked this run to stop. Once it has answered true, the run ends
    /// as failed, however the work returns.
    ///
    /// It reads the store at most four times a second, which in a database is a round trip.
    pub fn stop_requested(&self) -> bool {
        self.0.with(Run::tell_of_stop).unwrap_or(false)
    }

    /// Makes this run end as failed, with `error` as the reason. The lock stays held.
    ///
    /// A [`single_instance`](crate::single_instance) is a daemon: its failure shows at once, and
    /// its next [`checkpoint`](Self::checkpoint) clears it.
    pub fn fail(&self, error: impl Display) {
        self.fail_with(&[Outcome::Error(error.to_string())]);
    }

    /// Says that a run which goes on for ever has done a piece of its work: it sets `last_success`
    /// and clears earlier runs' failures. It writes at most once a second, unless it ends a failure.
    pub fn checkpoint(&self) {
        self.0.with(Run::checkpoint);
    }

    /// Like [`fail`](Self::fail), for a reason that a binding has taken apart.
    #[doc(hidden)]
    pub fn fail_with(&self, outcomes: &[Outcome]) {
        self.0.with(|run| {
            for outcome in outcomes {
                run.report(outcome);
            }
            if let Some(failure) = run.failure().filter(|_| self.0.scope.is_instance()).cloned() {
                run.show_failure(&failure);
            }
        });
    }

    /// False once the run has ended, and in a forked child.
    #[doc(hidden)]
    pub fn is_under_way(&self) -> bool {
        self.0.is_under_way()
    }

    /// False if `fail_open` let the work run unlocked. A lock that is lost does not change it.
    #[doc(hidden)]
    pub fn is_locked(&self) -> bool {
        self.0.is_locked
    }

    /// Whether a question about the run may have to wait for a server.
    #[doc(hidden)]
    pub fn is_remote(&self) -> bool {
        self.0.job.store.lock_file(self.0.job.name()).is_none()
    }

    /// Has the exit that is under way record the run's ending, for a runtime that has seen how that
    /// exit ends the work.
    #[doc(hidden)]
    pub fn end_at_exit(&self, code: i64) {
        self.report(&Outcome::Exit(code));
        self.0.see_exit();
    }

    /// Says how the work is ending.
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

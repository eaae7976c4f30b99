//! What only `joblock run` asks of its lock.

use std::ffi::OsString;

use super::{Loan, Token};
use crate::run::Run;
use crate::side::notes::Stop;
use crate::store::Timing;
use crate::{Lock, Status};

#[doc(hidden)]
impl Lock {
    /// The variables to set for the job. `None` removes one.
    pub fn job_environment(&self) -> Vec<(&'static str, Option<OsString>)> {
        self.with(|run| Token::environment(run)).unwrap_or_default()
    }

    pub fn set_job_pid(&self, pid: u32) {
        self.with(|run| run.set_job_pid(pid));
    }

    /// Set if the lock can be lost in mid-run, as a database's can, so that [`held`](Self::held) is
    /// worth watching.
    pub fn timing(&self) -> Option<Timing> {
        self.with(|run| run.carrier()?.timing()).flatten()
    }

    pub fn can_be_lost(&self) -> bool {
        self.timing().is_some()
    }

    /// Copies of the descriptors that carry the lock, for a wrapper to pass to its job. Whoever has
    /// them keeps the lock if this process is killed, but not past its release.
    #[cfg(unix)]
    pub fn descriptors(&self) -> std::io::Result<Vec<std::os::fd::OwnedFd>> {
        self.with(|run| Some(run.carrier()?.descriptors())).flatten().unwrap_or(Ok(Vec::new()))
    }

    /// Lets whoever has those descriptors keep a file's lock past the release, as `flock(1)` does.
    pub fn leave_to_heirs(&self) {
        self.with(|run| {
            if let Some(carrier) = run.carrier() {
                carrier.leave_to_heirs();
            }
        });
    }

    /// Whether a borrower has the run now. If not, none can have it any more.
    pub fn is_lent_out(&self) -> bool {
        self.with(|run| run.loan.as_mut().is_some_and(|loan| !loan.try_close())).unwrap_or(false)
    }

    /// Passes a borrower's checkpoint on to the record.
    pub fn follow_borrower(&self) {
        self.with(|run| {
            if run.loan.as_mut().is_some_and(Loan::has_new_checkpoint) {
                run.checkpoint();
            }
        });
    }

    /// Why the run will end as failed, a borrower's failure included, and the exit code.
    pub fn failure(&self) -> Option<(String, Option<i64>)> {
        self.with(|run| {
            run.take_failure_of_borrower();
            run.failure().map(|failure| (failure.error.clone(), failure.exit_code))
        })?
    }

    /// The latest request that this run should stop. It never waits for a server.
    pub fn stop_request(&self) -> Option<Stop> {
        self.with(Run::stop_request)?
    }

    /// The status that this run left, once it has ended, if it was recorded.
    pub fn ended_status(&self) -> Option<Status> {
        self.ended.get().map(|status| Status::clone(status))
    }

    fn with<T>(&self, action: impl FnOnce(&mut Run) -> T) -> Option<T> {
        self.handle.0.with(action)
    }
}

//! What only `joblock run` asks of its job and its lock.

use super::request::Request;
use crate::model::notes::Stop;
use crate::model::record::Failure;
use crate::model::token::Token;
use crate::process::Scope;
use crate::run::{Job, Run, own_error};
use crate::store::Timing;
use crate::{Lock, Options, Result, Status};

/// A job that is looked at before its run and told of after it, all over one connection.
pub struct WrappedJob(pub(super) Job);

impl WrappedJob {
    /// Checks the name and the options, but opens no store.
    pub fn new(name: &str, options: &Options) -> Result<Self> {
        let job = Job::new(name, options)?;
        job.store.share_one_connection();
        Ok(Self(job))
    }

    /// The job's name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Equal for two jobs when their first locks are the same.
    pub fn address(&self) -> String {
        self.0.address()
    }

    /// Asks for its lock.
    pub fn request(&self) -> Result<Request> {
        Request::for_job(self.0.clone(), Scope::handle())
    }

    /// Records a run that the wrapper could not start, if the store allows.
    pub fn record_own_error(&self, error: &str) {
        own_error::record_anew(&self.0, error);
    }
}

#[doc(hidden)]
impl Lock {
    /// What to tell the job's descendants, unless the work runs unlocked. It lends nothing.
    pub fn token(&self) -> Option<Token> {
        if let Some(lender) = &self.handle.0.lender {
            return Some(Token { loan: None, ..lender.clone() });
        }
        self.with(|run| run.is_locked().then(|| token_of(run)))?
    }

    /// Shows a borrower's failure in the record until the next checkpoint. It decides no ending.
    pub fn show_failure(&self, error: &str) {
        self.with(|run| run.show_failure(&Failure { error: error.into(), exit_code: None }));
    }

    /// Stores what the job has printed so far. If that fails, the run's ending will say so.
    pub fn save_output(&self, output: &[u8]) {
        self.with(|run| run.save_output(output));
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

    /// Whether its directory store has been deleted or swapped, so that it excludes nobody any more.
    pub fn is_displaced(&self) -> bool {
        self.with(|run| run.carrier().is_some_and(|carrier| carrier.is_displaced())) == Some(true)
    }

    /// Copies of the descriptors that carry the lock, for a wrapper to pass to its job. Whoever has
    /// them keeps the lock if this process is killed, but not past its release.
    #[cfg(unix)]
    pub fn descriptors(&self) -> std::io::Result<Vec<std::os::fd::OwnedFd>> {
        self.with(|run| Some(run.carrier()?.descriptors())).flatten().unwrap_or(Ok(Vec::new()))
    }

    /// Lets whoever has those descriptors keep a file's lock past the release, as `flock(1)` does.
    pub fn leave_to_inheritors(&self) {
        self.with(|run| run.carrier().map(|carrier| carrier.leave_to_inheritors()));
    }

    /// The latest request that this run should stop. It never waits for a server.
    pub fn stop_request(&self) -> Option<Stop> {
        self.with(Run::stop_request)?
    }

    /// Like [`finish`](Self::finish), and also answers the status that the run left, if it has one.
    pub fn finish_and_look(&self) -> (Option<Status>, Result<()>) {
        let Some(run) = self.handle.0.take() else { return (None, Ok(())) };
        let (look, ended) = run.end_and_look();
        (look.and_then(|look| Status::judge(look, &self.handle.0.job.options).ok()), ended)
    }

    fn with<T>(&self, action: impl FnOnce(&mut Run) -> T) -> Option<T> {
        self.handle.0.with(action)
    }
}

fn token_of(run: &Run) -> Token {
    let (job, lock) = (&run.job, run.lock_name());
    let once_per = job.options.once_per.as_ref().map(|period| period.spelling());
    Token {
        job: job.name().into(),
        slot: run.slot,
        slots: job.options.slot_count(),
        address: job.store.address(lock),
        file: job.store.lock_file(lock).map(|file| file.to_string_lossy().into()),
        shared: job.wanted.shared,
        pid: std::process::id(),
        run: run.number(),
        started: run.record().and_then(|record| record.started),
        period: once_per.zip(run.period_instant()),
        loan: None,
    }
}

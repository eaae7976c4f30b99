//! `--lend`: one descendant at a time takes part in the wrapper's run.
//!
//! A loan is a job of its own, in a private temporary store. The borrower holds that job's lock, so
//! a second borrower is busy, and a borrower's failure or death is in that job's history.
//!
//! When its job has ended the wrapper takes the loan's lock, and keeps it until it has released the
//! real one. A borrower takes the loan's lock and then looks at the real one. So either the wrapper
//! waits for the borrower, or the borrower sees that the run is over.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tempfile::TempDir;

use super::{Asker, Token};
use crate::api::monitor;
use crate::model::name;
use crate::model::record::{Content, Failure};
use crate::run::{Contest, Decision, Job, Purpose, Run};
use crate::store::{FileStore, Session, Store};
use crate::sys::{Dir, LockFile, Target};
use crate::{Attempt, Error, Options, PastRun, Refusal, Result, State};

const NAME: &str = "loan";
const POLLING_TIME: Duration = Duration::from_millis(50);

/// The wrapper's side.
pub struct Loan {
    /// Set once nobody may borrow any more.
    closed: Option<Box<Run>>,
    /// The loan's lock file and its directory. Should the job delete them, a borrower is still seen.
    kept: (LockFile, Dir),
    directory: TempDir,
    last_checkpoint: Option<Timestamp>,
    is_failure_taken: bool,
}

impl Loan {
    pub fn for_job(job: &Job) -> Result<Option<Self>> {
        if !job.options.wrapper.lend {
            return Ok(None);
        }
        // Not a store's error, which `fail_open` would forgive by running unlocked.
        Self::new().map(Some).map_err(|cause| {
            Error::invalid(format_args!("--lend needs a temporary directory: {cause}"))
        })
    }

    fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let directory = builder.prefix("joblock-loan-").tempdir()?;
        let dir = Dir::open(directory.path())?;
        dir.keep_from_cleaners(true);
        let kept = (dir.open_to_lock(name::file_name(NAME).as_ref(), Target::LockFile)?, dir);
        Ok(Self { closed: None, kept, directory, last_checkpoint: None, is_failure_taken: false })
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Ends the lending, unless a borrower has the run now.
    pub fn try_close(&mut self) -> bool {
        self.close(Duration::ZERO) && self.is_kept_file_free()
    }

    pub fn wait_for_return(&mut self) {
        self.close(Duration::MAX);
        while !self.is_kept_file_free() {
            std::thread::sleep(POLLING_TIME);
        }
    }

    /// Whether the present borrower has passed a checkpoint since this was last asked.
    pub fn has_new_checkpoint(&mut self) -> bool {
        let Ok(status) = monitor::status(NAME, &self.options()) else { return false };
        let is_its_own = status.status == State::Running && status.last_success >= status.started;
        let checkpoint = status.last_success.filter(|_| is_its_own);
        checkpoint.is_some()
            && std::mem::replace(&mut self.last_checkpoint, checkpoint) != checkpoint
    }

    /// How the first borrower to fail did so, and its output. It is answered only once.
    pub fn take_failure(&mut self) -> Option<(Failure, Vec<u8>)> {
        if self.is_failure_taken {
            return None;
        }
        let failure = match self.ended_runs() {
            Ok(runs) => runs.into_iter().rfind(|run| run.status != State::Complete).map(|run| {
                let output = monitor::output(NAME, run.run, &self.options());
                (failure_of(run), output.ok().flatten().unwrap_or_default())
            })?,
            Err(error) => {
                let error = format!("cannot tell how the borrower ended: {error}");
                (Failure { error, exit_code: None }, Vec::new())
            }
        };
        self.is_failure_taken = true;
        Some(failure)
    }

    /// The borrowers' runs, newest first. To a monitor our own hold could be the last borrower's,
    /// so its death is not in the history.
    fn ended_runs(&self) -> Result<Vec<PastRun>> {
        if self.is_deleted() {
            return Err(Error::invalid(format_args!("{} was emptied", self.directory().display())));
        }
        let mut runs = monitor::history(NAME, &self.options())?;
        let look = monitor::open(&[NAME], &self.options())?.look(&[NAME], &[])?.remove(0)?;
        if let Content::Record(record) = look.content
            && record.status == State::Running
            && self.closed.is_some()
        {
            runs.insert(0, PastRun::of(&record.unheld(), 0));
        }
        Ok(runs)
    }

    fn close(&mut self, wait: Duration) -> bool {
        if self.closed.is_some() {
            return true;
        }
        let contest = loan_job(self.directory(), self.options().wait(wait).record(false))
            .and_then(|job| Contest::new(job, Purpose::Maintain));
        match contest.and_then(Contest::run) {
            Ok(Attempt::Won(run)) => self.closed = Some(Box::new(run)),
            Ok(Attempt::Busy(_)) => return false,
            // What we cannot lock, no borrower can.
            Err(_) => {}
        }
        true
    }

    fn is_deleted(&self) -> bool {
        self.kept.0.links_at(&self.directory().join(name::file_name(NAME))).is_none()
    }

    /// While the file is in its place, [`close`](Self::close) has answered for it.
    fn is_kept_file_free(&self) -> bool {
        !self.is_deleted() || self.kept.0.try_lock(false).unwrap_or(true)
    }

    fn options(&self) -> Options {
        Options::new().store(self.directory())
    }
}

fn failure_of(run: PastRun) -> Failure {
    let pid = run.pid.unwrap_or_default();
    let error = format!("the borrower (pid {pid}) ended without releasing the lock");
    Failure { error: run.error.unwrap_or(error), exit_code: run.exit_code }
}

/// The borrower's side.
pub struct Lender {
    pub token: Token,
    /// The job that the borrower asked for, and its session in that job's store.
    job: Job,
    session: Box<dyn Session>,
}

impl Lender {
    pub fn new(token: Token, job: &Job, session: Box<dyn Session>) -> Self {
        Self { token, job: job.clone(), session }
    }

    pub fn lend(mut self) -> Result<Decision> {
        let consequence = format!("cannot borrow \"{}\" from its wrapper", self.token.job);
        let borrowed = self.take_loan().map_err(|error| error.explaining(consequence));
        // The wrapper may have ended its run meanwhile, and removed the loan.
        match (borrowed, self.holds_the_lock()) {
            (Ok(Some(mut run)), true) => {
                run.lender = Some(self);
                return Ok(Decision::Started(Box::new(run)));
            }
            (Ok(Some(run)), false) => run.retract(),
            (Err(error), true) => return Err(error),
            (Ok(None) | Err(_), _) => {}
        }
        Ok(Decision::Refused(Refusal::Busy, self.session))
    }

    fn take_loan(&self) -> Result<Option<Run>> {
        let directory = Path::new(self.token.loan.as_deref().unwrap_or_default());
        if !directory.is_dir() {
            let directory = directory.display();
            return Err(Error::invalid(format_args!("{directory} is out of this process's reach")));
        }
        let wrapper = Asker { is_loan: true, expects_busy: true, ..self.job.options.wrapper };
        let job = loan_job(directory, Options { wrapper, ..Options::new() })?;
        Ok(Contest::new(job, Purpose::Start)?.run()?.won())
    }

    pub fn holds_the_lock(&mut self) -> bool {
        self.confirm().is_ok()
    }

    pub fn confirm(&mut self) -> Result<()> {
        let name = self.token.lock_in(&self.job).unwrap_or(self.job.name());
        let lost = |cause: &dyn std::fmt::Display| Error::lost(format_args!("\"{name}\""), cause);
        match self.token.is_holder(&*self.job.store, &mut *self.session, name) {
            Ok(true) => Ok(()),
            Ok(false) => Err(lost(&"the wrapper that lent it no longer holds it")),
            Err(error) => Err(lost(&error)),
        }
    }
}

fn loan_job(directory: &Path, options: Options) -> Result<Job> {
    let store: Arc<dyn Store> = Arc::new(FileStore::in_directory(directory)?);
    Job::in_store(NAME, options, store)
}

//! `--lend`: a lock file in a private temporary directory, which a descendant takes in order to
//! borrow the run. How each borrower ended is in that file's history.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use joblock::host::{Request, Scope};
use joblock::{Attempt, Lock, Options, PastRun, State, Timestamp};
use tempfile::TempDir;

const NAME: &str = "loan";
const POLLING_TIME: Duration = Duration::from_millis(50);

pub struct Loan {
    /// Our own run on the loan, once nobody may borrow any more.
    closing: Option<joblock::Result<Lock>>,
    /// Should the job delete the file, a borrower is still seen here.
    file: File,
    /// systemd-tmpfiles spares a directory that is locked.
    _kept_from_cleaners: Option<File>,
    directory: TempDir,
    /// A borrower's `last_success` and `failures`, as they were last seen.
    health: (Option<Timestamp>, u64),
}

/// What a borrower that goes on running has said of its work.
pub enum Progress {
    Checkpoint,
    Failure(String),
}

/// How a borrower failed.
pub struct Failure {
    pub error: String,
    pub exit_code: Option<i64>,
    pub output: Vec<u8>,
}

impl Loan {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let directory = builder.prefix("joblock-loan-").tempdir()?;
        let opened = File::open(directory.path()).ok();
        Ok(Self {
            closing: None,
            file: File::create_new(directory.path().join("loan.lock"))?,
            _kept_from_cleaners: opened.filter(|directory| directory.try_lock_shared().is_ok()),
            directory,
            health: (None, 0),
        })
    }

    pub fn path(&self) -> PathBuf {
        self.directory.path().join("loan.lock")
    }

    /// Ends the lending, unless a borrower has the run now.
    pub fn try_close(&mut self) -> bool {
        if self.is_deleted() {
            return !matches!(self.file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
        }
        if self.closing.is_none() {
            self.closing = self.take().transpose();
        }
        self.closing.is_some()
    }

    /// Lends again, for the job's next try. An earlier borrower's failure must not count then. But
    /// a period whose work has succeeded stays used, or that work would be done twice.
    pub fn reopen(&mut self) -> io::Result<()> {
        match self.failure() {
            Some(_) => *self = Self::new()?,
            None => self.closing = None,
        }
        Ok(())
    }

    pub fn wait_for_return(&mut self) {
        while !self.try_close() {
            std::thread::sleep(POLLING_TIME);
        }
    }

    /// What the present borrower has said since this was last asked.
    pub fn progress(&mut self) -> Option<Progress> {
        let status = joblock::status(NAME, &self.options()).ok()?;
        let health = (status.last_success, status.failures);
        if self.closing.is_some() || status.status != State::Running || health == self.health {
            return None;
        }
        self.health = health;
        match &status.error {
            Some(error) => Some(Progress::Failure(error.clone())),
            None => (status.last_success >= status.started).then_some(Progress::Checkpoint),
        }
    }

    /// How the first borrower to fail did so.
    pub fn failure(&self) -> Option<Failure> {
        let run = match self.ended_runs() {
            Ok(runs) => runs.into_iter().rfind(|run| run.status != State::Complete)?,
            Err(cause) => {
                let error = format!("cannot tell how the borrower ended: {cause}");
                return Some(Failure { error, exit_code: None, output: Vec::new() });
            }
        };
        let pid = run.pid.unwrap_or_default();
        let died = format!("the borrower (pid {pid}) ended without releasing the lock");
        let output = joblock::output(NAME, run.run, &self.options()).ok().flatten();
        let (error, output) = (run.error.unwrap_or(died), output.unwrap_or_default());
        Some(Failure { error, exit_code: run.exit_code, output })
    }

    /// Like any start, that of our own run puts a borrower's death in the history.
    fn take(&self) -> joblock::Result<Option<Lock>> {
        let mut request = Request::new(NAME, &self.options(), Scope::handle())?;
        request.expect_busy();
        request.run().map(Attempt::won)
    }

    /// Newest first.
    fn ended_runs(&self) -> Result<Vec<PastRun>, Box<dyn std::error::Error>> {
        match &self.closing {
            _ if self.is_deleted() => Err(format!("{} was deleted", self.path().display()).into()),
            _ if !self.was_borrowed() => Ok(Vec::new()),
            Some(Err(error)) => Err(error.clone().into()),
            Some(Ok(own)) if own.run_number().is_none() => Err("its record is unusable".into()),
            _ => Ok(joblock::history(NAME, &self.options())?),
        }
    }

    fn was_borrowed(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() > 0)
    }

    fn is_deleted(&self) -> bool {
        #[cfg(unix)]
        if self.file.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::nlink(&file) == 0)
        {
            return true;
        }
        !self.path().exists()
    }

    fn options(&self) -> Options {
        Options::new().path(self.path())
    }
}

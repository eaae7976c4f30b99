//! Stores: places that try a job's lock, load and save what is kept about it, and release it.
//!
//! A store decides nothing. It does not know how long a run may wait, what a period is, or what
//! "stalled" means.

mod choice;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod db;
#[cfg_attr(unix, path = "default/unix.rs")]
#[cfg_attr(windows, path = "default/windows.rs")]
mod default;
mod file;
mod host_file;
#[cfg(test)]
pub mod memory;

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

pub use self::choice::choose;
#[cfg(fuzzing)]
pub use self::db::fuzz;
#[cfg(unix)]
pub use self::default::has_a_store;
pub use self::file::FileStore;
use crate::model::history::{Output, RunId};
use crate::model::look::Look;
use crate::model::notes::{self, Note, NoteKind, Notes, Stop};
use crate::model::used_period::UsedPeriod;
use crate::{Error, PastRun, Record, Result};

/// A place for locks. Making one opens nothing.
pub trait Store: Send + Sync {
    /// The directory, or the URL without its password.
    fn place(&self) -> String;

    /// A text that is equal for two jobs when they are the same lock.
    fn address(&self, name: &str) -> String;

    /// The job's lock file, if this store has files.
    fn lock_file(&self, _name: &str) -> Option<PathBuf> {
        None
    }

    /// False for a directory that no run has created yet.
    fn exists(&self) -> bool {
        true
    }

    /// What is wrong with the store itself, but does not stop it from being used.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Where else the caller has jobs.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }

    /// Why runs of these jobs cannot be recorded, whoever makes them.
    fn faults(&self, _names: &[&str]) -> Vec<String> {
        Vec::new()
    }

    /// Whether this error is that the store is down for now.
    fn is_down(&self, _error: &Error) -> bool {
        false
    }

    /// How long a winner may take to write its record.
    fn recording_time(&self) -> Duration;

    /// The statements that set the store up for these users, and for those who only look.
    fn schema(&self, _users: &[String], _monitors: &[String]) -> Result<String> {
        Err(Error::invalid("the store is a directory, which has no tables: give a database's URL"))
    }

    /// Has all later sessions share one connection. Only one of them may take a lock at a time.
    fn share_one_connection(&self) {}

    fn open(&self) -> Result<Box<dyn Session>>;

    /// One of the job's ledgers, or with no job one of the store's. `part` is 16 bytes at most, and
    /// starts with [`HOOKS_LEDGER`]. This creates nothing.
    fn ledger(&self, job: Option<&str>, part: &str) -> Result<Box<dyn Ledger>>;
}

/// The part that holds what a job's hooks have been told. This is format: it never changes.
pub const HOOKS_LEDGER: &str = "told";

/// What one channel has been told. Unlike a note it may be long, and its lock is held while a
/// message is delivered. The lock ends when this is dropped, or with the process.
pub trait Ledger {
    /// It does not wait. Once it has answered true, it is not called again.
    fn try_lock(&mut self) -> Result<bool>;

    /// What is stored, and the time by the store's clock. Without the lock it may be torn.
    fn read(&mut self) -> Result<(Vec<u8>, Timestamp)>;

    /// It needs the lock.
    fn write(&mut self, ledger: &[u8]) -> Result<()>;
}

/// One visit to a store: what can be done without holding a lock.
pub trait Session: Send + Sync {
    /// Takes the first of the wanted locks that is free, and answers which. It does not wait.
    fn try_lock(&mut self, wanted: &Wanted) -> Result<Option<(usize, Box<dyn Hold>)>>;

    /// Sleeps until one of them may be free, or for `limit`. It may win the lock, so the next call
    /// is to [`try_lock`](Self::try_lock), or else the session is dropped.
    fn sleep(&mut self, wanted: &Wanted, limit: Duration) -> Result<()>;

    /// Looks at each named job, without taking or creating anything.
    fn look(&mut self, names: &[&str]) -> Result<Vec<Result<Look>>>;

    /// Looks at a job whose lock has just been found busy, so a holder that is not seen is unknown.
    /// It is an error only if the store has kept the lock of a run that is over.
    fn look_at_busy(&mut self, name: &str) -> Result<Look>;

    /// Looks at every job that has a record, a note or a visible holder. There may be very many.
    fn list(&mut self, each: Visitor) -> Result<()>;

    /// A look for each run that keeps no record, and whose name [`list`](Self::list) cannot know.
    fn nameless_holders(&mut self) -> Result<Vec<Look>> {
        Ok(Vec::new())
    }

    /// The job's past runs, newest first. Some may be due to be dropped.
    fn history(&mut self, name: &str) -> Result<Vec<PastRun>>;

    /// The same, but a store may stop where [`back_to`](crate::model::history::back_to) does.
    fn history_since(&mut self, name: &str, _since: Option<Timestamp>) -> Result<Vec<PastRun>> {
        self.history(name)
    }

    /// What those runs printed.
    fn outputs(&mut self, name: &str) -> Result<Vec<Output>>;

    /// The store's side of [`change_note`](#method.change_note).
    fn rewrite_note(&mut self, name: &str, kind: NoteKind, rewrite: Rewrite) -> Result<()>;
}

impl dyn Session + '_ {
    pub fn look_at(&mut self, name: &str) -> Result<Look> {
        self.look(&[name])?.remove(0)
    }

    /// Replaces a note with what `change` makes of it, atomically. `change` is also given the time
    /// by the store's clock, and is called again if another process was quicker.
    pub fn change_note<T: Note>(
        &mut self,
        name: &str,
        mut change: impl FnMut(Option<T>, Timestamp) -> Option<T>,
    ) -> Result<()> {
        self.rewrite_note(name, T::KIND, &mut |old, now| {
            notes::rewritten(old, |it| change(it, now))
        })
    }
}

pub type Visitor<'a> = &'a mut dyn FnMut(Result<Look>);
pub type Rewrite<'a> = &'a mut dyn FnMut(&[u8], Timestamp) -> Option<Vec<u8>>;

/// The locks that would do for a run: one, or one for each slot.
pub struct Wanted {
    /// The job, whose pause is that of all its slots.
    pub job: String,
    pub names: Vec<String>,
    pub shared: bool,
    /// False if no record will show that the lock is held.
    pub is_recorded: bool,
}

impl Wanted {
    /// One of the job's locks, to write its record.
    pub fn only(&self, name: &str) -> Self {
        Self { job: self.job.clone(), names: vec![name.into()], shared: false, is_recorded: true }
    }
}

/// A lock that was won. It ends with [`release`](Self::release) or with the process.
///
/// Once the work has had control, anything may have happened to the lock: call
/// [`confirm`](Self::confirm) before anything else, and drop a lock that was lost.
pub trait Hold: Send + Sync {
    /// The record, and at least these notes.
    fn load(&mut self, notes: &[NoteKind]) -> Result<Loaded>;

    /// After a [`load`](Self::load): the last run, if it has lost the lock and may still be at work.
    fn cut_off_run(&self) -> Option<CutOff> {
        None
    }

    /// Spares later runs the wait for it.
    fn note_cut_off_run_has_stopped(&mut self) -> Result<()> {
        Ok(())
    }

    /// Stores the start of a run, after a [`load`](Self::load). After an error, neither its record
    /// nor its period is stored.
    fn begin(&mut self, start: &Start) -> Result<()>;

    /// Puts back the record and the period that [`begin`](Self::begin) replaced.
    fn take_back(&mut self) -> Result<()>;

    /// Makes sure that the lock is still ours. Answers the store's time, and at least these notes.
    fn confirm(&mut self, notes: &[NoteKind]) -> Result<(Timestamp, Notes)>;

    /// Replaces the record in mid-run.
    fn save(&mut self, record: &Record) -> Result<()>;

    /// Stores what the run has printed so far, for those who look before its end or after a crash.
    fn save_output(&mut self, _run: RunId, _output: &[u8]) -> Result<()> {
        Ok(())
    }

    /// Stores the end of a run. It is an error only if the record could not be written.
    fn end(&mut self, ending: &Ending) -> Result<()>;

    /// Drops the record, the history, the output, the hooks' ledger and
    /// [the notes of runs](NoteKind::OF_RUNS), after a [`load`](Self::load).
    fn clear(&mut self) -> Result<()>;

    /// Lets go. In a forked child this gives up that process's share alone.
    fn release(self: Box<Self>);

    /// Whether the lock is still ours, as far as is known without asking a server.
    fn is_held(&mut self) -> bool;

    /// The job's latest stop request, as it was a moment ago. It never waits for a server.
    fn poll_stop(&mut self) -> Option<Stop>;

    fn carrier(&mut self) -> &mut dyn Carrier;
}

pub struct Loaded {
    /// The default if there is none yet, and `None` if this lock cannot have one.
    pub record: Result<Option<Record>>,
    pub notes: Notes,
    /// The time by the store's clock.
    pub now: Timestamp,
    /// False if monitors may not see this holder.
    pub visible: bool,
}

/// A run whose lock has ended with its connection, and not with its process.
#[derive(Clone, Copy, PartialEq)]
pub struct CutOff {
    pub run: Option<u64>,
    /// The server's number for that connection.
    pub session: i64,
    /// How long its work may go on without it.
    pub stops_within: Duration,
}

pub struct Start<'a> {
    pub record: &'a Record,
    /// The period that the run uses up. Neither a power cut nor a failover may give it back.
    pub period: Option<&'a UsedPeriod>,
    /// The run before, if only the record that is being replaced tells of it.
    pub unlogged: Option<&'a PastRun>,
}

pub struct Ending<'a> {
    pub record: &'a Record,
    pub run: &'a PastRun,
    pub output: &'a [u8],
    /// The run's period, with how the run ended.
    pub period: Option<&'a UsedPeriod>,
    /// Whether to drop the runs and the output that are no longer kept.
    pub prunes: bool,
    /// Whether the release comes next, so that a server can be asked for both at once.
    pub releases: bool,
}

/// What keeps a lock alive, descriptors or a connection, and how other processes get a share.
pub trait Carrier {
    /// Set if the lock lasts only while a thread of this process talks to a server.
    fn timing(&self) -> Option<Timing> {
        None
    }

    fn is_connection(&self) -> bool {
        self.timing().is_some()
    }

    /// Whether its store has been deleted or swapped, so that the lock excludes nobody any more.
    fn is_displaced(&mut self) -> bool {
        false
    }

    /// Lets forked children keep the lock from now on, if the store can.
    fn share_with_children(&mut self);

    /// After a fork: whether this process is now the only holder. If not, it holds nothing.
    fn reclaim(&mut self) -> bool;

    /// Readies an inherited lock for this process's own use. False if it has to be taken again.
    fn make_own(&mut self) -> bool {
        true
    }

    /// Has the release leave the lock to whoever has a copy of its descriptors, if the store can.
    fn leave_to_inheritors(&mut self) {}

    /// Copies of the descriptors that keep the lock alive.
    #[cfg(unix)]
    fn descriptors(&self) -> std::io::Result<Vec<std::os::fd::OwnedFd>>;
}

/// How long a holder and a database server wait for each other.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Timing {
    /// The holder gives the lock up when the server has been silent for this long.
    pub patience: Duration,
    /// The server frees the lock of a host that it has not heard from for this long.
    pub failover_after: Duration,
}

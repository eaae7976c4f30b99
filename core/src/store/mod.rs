//! Stores: places that can take, probe, read and write a job's lock.

mod choice;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod db;
mod file;
mod wait;

use jiff::Timestamp;

pub use self::choice::choose;
pub use self::wait::Wait;
use crate::record::Content;
use crate::{Record, Result};

/// A place for locks. Making one does no I/O.
pub trait Store: Send + Sync {
    /// A text that is equal for two jobs when they are the same lock.
    fn address(&self, name: &str) -> String;

    /// Takes the job's lock, or finds out who has it.
    fn take(&self, name: &str, wait: &Wait) -> Result<Taken>;

    /// Looks at each named job, without taking or creating anything.
    fn look(&self, names: &[&str]) -> Result<Vec<Result<Look>>>;

    /// Looks at every job, likewise.
    fn list(&self) -> Result<Vec<Result<Look>>>;
}

pub enum Taken {
    Won(Box<dyn Hold>),
    /// Somebody else has the lock: the look's holder is `Recorded` or `Unknown`.
    Busy(Box<Look>),
}

/// A lock that was won. It ends with [`release`](Self::release) or with the process.
pub trait Hold: Send {
    /// Replaces the stored record (or a default one) with what `next` makes of it and of the store's
    /// time. Answers the new record, or `None` if this lock keeps none.
    fn begin(&mut self, next: &dyn Fn(Record, Timestamp) -> Record) -> Result<Option<Record>>;

    /// Replaces the record of the run that has begun.
    fn update(&mut self, record: &Record) -> Result<()>;

    /// The stored record.
    fn read(&mut self) -> Option<Record>;

    /// Removes the stored record.
    fn erase(&mut self) -> Result<()>;

    /// The time by the store's clock.
    fn now(&mut self) -> Timestamp;

    /// Whether this process still has the lock.
    fn held(&mut self) -> bool;

    /// Whether the lock can be taken away from a holder that does nothing wrong.
    fn can_be_lost(&self) -> bool;

    /// Writes `ending` and lets go. The lock is gone afterwards, even if this is an error. In a
    /// forked child it gives up that process's share alone.
    fn release(self: Box<Self>, ending: Option<&Record>) -> Result<()>;

    /// Lets forked children keep the lock from now on, if the store can.
    fn share_with_children(&mut self);

    /// After a fork: whether this process is now the only holder. If not, it holds nothing.
    fn reclaim(&mut self) -> bool;

    /// Copies of the descriptors that keep the lock alive.
    #[cfg(unix)]
    fn descriptors(&self) -> std::io::Result<Vec<std::os::fd::OwnedFd>>;
}

/// A job's record and its holder, as they were at one moment.
#[derive(Debug)]
pub struct Look {
    /// The job's name, for when the record has none.
    pub name: String,
    pub path: String,
    pub content: Content,
    pub holder: Holder,
    /// The time by the store's clock.
    pub now: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    /// The one that the record describes.
    Recorded,
    /// One that the record does not describe.
    Unknown,
    Nobody,
    /// A holder would not be visible from here.
    Unseen,
}

impl Holder {
    pub fn exists(self) -> bool {
        matches!(self, Self::Recorded | Self::Unknown)
    }
}

//! Stores: places that try a job's lock, load and save what is kept about it, and release it.
//!
//! A store decides nothing. It does not know how long a run may wait, what a period is, or what
//! "stalled" means.

mod choice;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod db;
mod file;
mod host_file;
#[cfg(test)]
pub mod memory;

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

pub use self::choice::choose;
pub use self::file::FileStore;
use crate::model::record::Content;
use crate::side::{Part, Sides};
use crate::{Record, Result};

/// A place for locks. Making one opens nothing.
pub trait Store: Send + Sync {
    /// A text that is equal for two jobs when they are the same lock.
    fn address(&self, name: &str) -> String;

    /// The job's lock file, if this store has files.
    fn lock_file(&self, name: &str) -> Option<PathBuf>;

    fn open(&self) -> Result<Box<dyn Session>>;
}

/// One visit to a store, which in a database is one connection.
pub trait Session: Send + Sync {
    /// The directory, or the URL without its password.
    fn place(&self) -> String;

    /// False for a directory that no run has created yet.
    fn exists(&self) -> bool;

    /// The time by the store's clock.
    fn now(&mut self) -> Result<Timestamp>;

    /// Takes the first of the wanted locks that is free, and answers which. It does not wait.
    fn try_lock(&mut self, wanted: &Wanted) -> Result<Option<(usize, Box<dyn Hold>)>>;

    /// Sleeps until one of them may be free, or for `limit`. It may win the lock, so the next call
    /// is to [`try_lock`](Self::try_lock), or else the session is dropped.
    fn sleep(&mut self, wanted: &Wanted, limit: Duration) -> Result<()>;

    /// Looks at each named job and these parts of it, without taking or creating anything.
    fn look(&mut self, names: &[&str], parts: &[Part]) -> Result<Vec<Result<Look>>>;

    /// Looks at a job whose lock has just been found busy, so a holder that is not seen is unknown.
    /// It is an error only if the store has kept the lock of a run that is over.
    fn look_at_busy(&mut self, name: &str, parts: &[Part]) -> Result<Look>;

    /// Looks at every job that has a record, side data or a visible holder. There may be very many.
    fn list(&mut self, parts: &[Part], each: Visitor) -> Result<()>;

    /// How long a winner may take to write its record.
    fn recording_time(&self) -> Duration;

    /// What is wrong with the store itself, but does not stop it from being used.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    fn load(&mut self, name: &str, parts: &[Part]) -> Sides;

    /// Like [`load`](Self::load), but content with what was seen lately, so that it never waits.
    fn poll(&mut self, name: &str, part: Part) -> Sides {
        self.load(name, &[part])
    }

    /// Replaces a note, atomically, with what `change` makes of it, unless that is `None`.
    fn update(&mut self, name: &str, part: Part, change: Change) -> Result<()>;

    /// Adds a line to a log, and answers the log's length.
    fn append(&mut self, name: &str, part: Part, line: &[u8]) -> Result<u64>;

    /// Replaces a log, atomically.
    fn replace(&mut self, name: &str, part: Part, log: &[u8]) -> Result<()>;
}

pub type Visitor<'a> = &'a mut dyn FnMut(Result<Look>);
pub type Change<'a> = &'a mut dyn FnMut(&[u8]) -> Option<Vec<u8>>;

/// The locks that would do for a run: one, or one for each slot.
pub struct Wanted {
    pub names: Vec<String>,
    pub shared: bool,
}

/// A lock that was won. It ends with [`release`](Self::release) or with the process.
///
/// Once the work has had control, anything may have happened to the lock: call
/// [`confirm`](Self::confirm) before loading, saving or releasing, and drop a lock that was lost.
pub trait Hold: Send + Sync {
    /// Makes sure that the lock is still ours, and answers the time by the store's clock.
    fn confirm(&mut self) -> Result<Timestamp>;

    /// Whether the lock is still ours, as far as is known without asking a server.
    fn is_held(&mut self) -> bool;

    /// The stored record, or `None` if this lock cannot have one.
    fn load(&mut self) -> Result<Option<Loaded>>;

    /// Replaces the record that was loaded. One whose status is `Never` is stored as none.
    fn save(&mut self, record: &Record) -> Result<()>;

    /// Lets go. In a forked child this gives up that process's share alone.
    fn release(self: Box<Self>);

    fn carrier(&mut self) -> &mut dyn Carrier;
}

pub struct Loaded {
    /// The default if there is none.
    pub record: Record,
    /// The time by the store's clock.
    pub now: Timestamp,
    /// False if monitors may not see this holder.
    pub visible: bool,
}

/// What keeps a lock alive, descriptors or a connection, and how other processes get a share.
pub trait Carrier {
    /// Set if the lock lasts only while a thread of this process talks to a server.
    fn timing(&self) -> Option<Timing>;

    /// Lets forked children keep the lock from now on, if the store can.
    fn share_with_children(&mut self);

    /// After a fork: whether this process is now the only holder. If not, it holds nothing.
    fn reclaim(&mut self) -> bool;

    /// Has the release leave the lock to whoever has a copy of its descriptors, if the store can.
    fn leave_to_heirs(&mut self) {}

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

/// A job's record and its holder, as they were at one moment, and its side data just after.
#[derive(Debug)]
pub struct Look {
    /// The job's name, for when the record has none.
    pub name: String,
    pub path: String,
    pub content: Content,
    pub holder: Holder,
    /// The processes that have the lock of a recorded holder which is no more.
    pub heirs: Vec<u32>,
    pub sides: Sides,
    /// The time by the store's clock.
    pub now: Timestamp,
}

impl Look {
    /// A job of which nothing is stored.
    pub fn blank(name: &str, path: String, holder: Holder, now: Timestamp) -> Self {
        let (name, content, sides) = (name.into(), Content::Blank, Sides::default());
        Self { name, path, content, holder, heirs: Vec::new(), sides, now }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    /// The one that the record describes.
    Recorded,
    /// One that the record does not describe, or not yet.
    Unknown,
    /// Likewise, but it is joblock, which is most likely about to write its record.
    Starting,
    /// One that will not write a record.
    Unrecorded,
    /// One whose record has been deleted.
    Erased,
    Nobody,
    /// A holder would not be visible from here.
    Unseen,
}

impl Holder {
    pub fn exists(self) -> bool {
        !matches!(self, Self::Nobody | Self::Unseen)
    }
}

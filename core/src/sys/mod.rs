//! The system calls, one module for each platform. All of the crate's `unsafe` is here.
//!
//! Every platform has the same names: a [`Dir`] opens, marks and probes the lock files in it, a
//! [`LockFile`] is locked, and a [`Watch`] sleeps until one may be free.

#[cfg(not(target_os = "linux"))]
mod plain;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;

/// What came of setting the mark that tells monitors, and later contenders, of a holder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "no platform gives every answer")]
pub enum Marking {
    Set,
    /// Somebody else has the mark too: a holder whose file was deleted or replaced.
    Contested,
    /// Marks do not work here, so the file's lock alone decides.
    Impossible,
}

/// What can be seen of a lock without taking it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "no platform gives every answer")]
pub enum Probe {
    /// A two-byte mark: the holder has written the record.
    Stamped,
    /// A one-byte mark: the holder has not.
    Taken,
    /// No mark. A holder that leaves none may be in the [`LockTable`].
    Unmarked,
    /// Marks cannot be seen from here.
    Hidden,
    /// The file is locked, on a platform without marks.
    Locked,
    /// The file is not locked by anyone on this host.
    Free,
}

impl Probe {
    pub fn is_mark(self) -> bool {
        matches!(self, Self::Stamped | Self::Taken)
    }
}

/// What the hook that was given to [`at_exit`] is told.
#[derive(Debug, Clone, Copy)]
#[allow(dead_code, reason = "no platform gives every answer")]
pub enum Exit {
    /// The process is exiting with this code.
    With(i64),
    /// It is exiting, and the C library keeps the code to itself.
    Hidden,
    /// It has begun to exit, and `Late` will bring the code.
    Early,
    /// It is exiting with this code, and its other threads have been killed wherever they stood.
    Late(i64),
}

/// Tells one process from its forked children, even from one with the same pid in a new namespace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Process {
    pub id: u32,
    generation: u64,
}

impl Process {
    pub fn current() -> Self {
        Self { id: std::process::id(), generation: generation() }
    }
}

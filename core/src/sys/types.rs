//! What every platform is asked with, and answers in.

use std::ffi::OsStr;

/// What a lock is taken on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// A file that holds a record.
    LockFile,
    /// A file that is only locked.
    OtherFile,
    Directory,
    /// A disk, a port or the like. To read from it would take somebody's data.
    #[allow(dead_code, reason = "only Unix has them among its files")]
    Device,
}

/// A side file, which has the owner and the mode of its lock file.
#[allow(dead_code, reason = "on Windows a file has its directory's rights")]
pub struct Side<'a> {
    pub name: &'a OsStr,
    /// `None` for the store's own.
    pub lock_file: Option<&'a OsStr>,
    /// Whether only those who may write it may read it.
    pub is_private: bool,
}

/// Whether something has a side file's name.
#[allow(dead_code, reason = "no platform gives every answer")]
pub enum Presence {
    Absent,
    /// It has, or that cannot be told.
    Present,
    /// It has, but anyone could have put it there.
    Untrusted(std::io::Error),
}

#[derive(Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "no platform gives every answer")]
pub enum FileSystem {
    Local,
    Network,
    /// One of this kind may be local, or may be shared in a way that its locks do not follow.
    Doubtful(String),
}

/// What came of setting the mark that tells monitors, and later contenders, of a holder.
#[derive(Debug)]
#[allow(dead_code, reason = "no platform gives every answer")]
pub enum Marking {
    Set,
    /// Somebody else has a mark too: a holder whose file was deleted or replaced.
    RivalFound,
    /// The file's lock alone decides.
    Failed(std::io::Error),
    /// Likewise, on a platform without marks.
    Unsupported,
}

/// What can be seen of a lock without taking it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "no platform gives every answer")]
pub enum Probe {
    /// A two-byte mark: the holder has written the record.
    Wide,
    /// A one-byte mark: the holder has not.
    Narrow,
    /// The mark of a shared holder.
    Shared,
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
        matches!(self, Self::Wide | Self::Narrow | Self::Shared)
    }
}

/// A process that this one descends from.
pub struct Ancestor {
    pub pid: u32,
    pub program: String,
}

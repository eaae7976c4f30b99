//! Why a request came to nothing.

use std::fmt::Display;
use std::io;

pub type Answer<T> = std::result::Result<T, Fault>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Fault {
    #[error("the table does not exist")]
    NoTable,
    #[error("the table is of an older release")]
    NoColumn,
    /// A compare-and-set found something else.
    #[error("another run has replaced the job's row or used up its period")]
    Conflict,
    #[error("a row with that key exists already")]
    Duplicate,
    /// The user lacks a grant.
    #[error("{0}")]
    Denied(String),
    /// The statement waited too long for a table or a row, and may well succeed later.
    #[error("{0}")]
    Blocked(String),
    /// The write was made, but a failover would undo it.
    #[error("the server's synchronous standby did not confirm it")]
    Unreplicated,
    /// The statement failed, but the session may well go on.
    #[error("{0}")]
    Failed(String),
    /// The session is over, or can no longer be trusted with a lock.
    #[error("{0}")]
    Broken(Cause),
}

/// Why a session is over. Unlike an [`io::Error`], it can be told to everyone who asks.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{text}")]
pub struct Cause {
    text: String,
    os_code: Option<i32>,
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        let text = match error.kind() {
            io::ErrorKind::WouldBlock => "the server did not answer".into(),
            io::ErrorKind::UnexpectedEof => "the server closed the connection".into(),
            _ => error.to_string(),
        };
        Self::Broken(Cause { text, os_code: error.raw_os_error() })
    }
}

impl Fault {
    pub fn broken(cause: impl Display) -> Self {
        Self::Broken(Cause { text: cause.to_string(), os_code: None })
    }

    /// The system's error number, if a system call failed.
    pub fn raw_os_error(&self) -> Option<i32> {
        if let Self::Broken(cause) = self { cause.os_code } else { None }
    }

    /// Whether creating or upgrading the tables would cure it.
    pub fn is_of_the_schema(&self) -> bool {
        matches!(self, Self::NoTable | Self::NoColumn)
    }

    /// A proxy may have sent the request elsewhere, and a look-alike server may only say yes.
    pub fn granted_elsewhere() -> Self {
        Self::broken("the server granted it, but not to this connection")
    }

    pub fn read_only() -> Self {
        Self::broken("the server is read-only, like a replica or a former primary: use the primary")
    }

    pub fn nonsense() -> Self {
        Self::broken("the server's answer makes no sense")
    }
}

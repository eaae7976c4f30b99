//! What joblock asks of a database server, whichever it is.

use std::collections::HashMap;
use std::fmt::Display;
use std::io;
use std::time::Duration;

use jiff::Timestamp;

use super::address::Address;
use crate::{Result, sys};

/// The server frees the lock of a host that it has not heard from for this long. A holder gives up
/// well before: see [`link`](super::link).
pub const SERVER_PATIENCE: Duration = Duration::from_secs(30);
/// The server gives up a statement that is blocked for this long, as by a backup that has locked
/// the table. That costs the record, where waiting on would cost the lock.
pub const STATEMENT_TIME: Duration = Duration::from_secs(3);
/// How long each of a host's addresses is given to accept the connection.
pub const CONNECT_TIME: Duration = Duration::from_secs(4);

/// How long each side waits for the other.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Timing {
    /// The server frees the lock of a host that it has not heard from for this long.
    pub failover_after: Duration,
    /// The holder gives the lock up when the server has been silent for this long.
    pub patience: Duration,
    /// The server gives up a statement that is blocked for this long.
    pub statement: Duration,
}

/// One kind of server.
pub struct Dialect {
    /// `mysql` or `postgres`.
    pub name: &'static str,
    pub has_shared_locks: bool,
    pub port: u16,
    /// The `key` option in its one spelling, or why it is not a key.
    pub check_key: fn(&str) -> Result<String>,
    /// A job's key, from the database's name and the job's. It is format: it never changes.
    pub key_of: fn(&str, &str) -> String,
    /// Connects, refuses a server whose locks would not exclude, and sets the session's timeouts.
    pub connect: fn(&Address) -> Answer<Box<dyn Server>>,
}

/// The server's number for a connection.
pub type SessionId = i64;

/// An open connection, on which each statement commits by itself.
pub trait Server {
    fn socket(&mut self) -> &mut sys::Socket;

    /// The database's name, as the server spells it.
    fn database(&mut self) -> Answer<String>;

    fn heartbeat(&mut self) -> Answer<Heartbeat>;

    /// Takes the lock, waiting in the server for at most `limit`.
    fn lock(&mut self, key: &str, shared: bool, limit: Duration) -> Answer<bool>;

    /// Frees the lock, however often and in whichever mode it was granted.
    fn unlock(&mut self, key: &str) -> Answer<()>;

    /// Who holds each of these locks that is held. It takes none of them.
    fn holders(&mut self, keys: &[&str]) -> Answer<HashMap<String, Vec<SessionId>>>;

    /// The rows that `sql` selects, with one of `values` bound to each `?`.
    fn query(&mut self, sql: &str, values: &[Value]) -> Answer<Vec<Vec<Value>>>;

    /// Likewise, how many rows `sql` matched.
    fn execute(&mut self, sql: &str, values: &[Value]) -> Answer<u64>;

    /// The one row that `sql` selects.
    fn query_row(&mut self, sql: &str, values: &[Value]) -> Answer<Vec<Value>> {
        self.query(sql, values)?.pop().ok_or_else(Fault::nonsense)
    }
}

/// A sign of life.
pub struct Heartbeat {
    pub session: SessionId,
    pub now: Timestamp,
}

impl Heartbeat {
    /// From a row of the session, the time, and 1 if the server is a replica or else 0.
    pub fn of(row: &[Value]) -> Answer<Self> {
        match *row {
            [Value::Integer(Some(session)), Value::Time(Some(now)), Value::Integer(Some(0))] => {
                Ok(Self { session, now })
            }
            [_, _, Value::Integer(Some(1))] => Err(Fault::read_only()),
            _ => Err(Fault::nonsense()),
        }
    }
}

/// A parameter or a column. `None` is `NULL`.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Integer(Option<i64>),
    Real(Option<f64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    Time(Option<Timestamp>),
}

impl Value {
    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(value) = self { *value } else { None }
    }

    pub fn real(&self) -> Option<f64> {
        if let Self::Real(value) = self { *value } else { None }
    }

    /// MySQL keeps text that must compare exactly, such as a name, in a binary column.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) => text.clone(),
            Self::Bytes(Some(bytes)) => Some(String::from_utf8_lossy(bytes).into()),
            _ => None,
        }
    }

    pub fn bytes(&self) -> Option<Vec<u8>> {
        if let Self::Bytes(value) = self { value.clone() } else { None }
    }

    pub fn time(&self) -> Option<Timestamp> {
        if let Self::Time(value) = self { *value } else { None }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(Some(text.into()))
    }
}

pub type Answer<T> = std::result::Result<T, Fault>;

/// Why a request came to nothing.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Fault {
    #[error("the table does not exist")]
    NoTable,
    #[error("a row with that key exists already")]
    Duplicate,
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
        Self::Broken(Cause { text: error.to_string(), os_code: error.raw_os_error() })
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

    pub fn read_only() -> Self {
        Self::broken("the server is read-only, and a replica does not share its primary's locks")
    }

    pub fn nonsense() -> Self {
        Self::broken("the server's answer makes no sense")
    }
}

//! What joblock asks of a database server, whichever it is.

use std::collections::HashMap;
use std::fmt::Display;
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

/// One kind of server.
pub struct Dialect {
    pub port: u16,
    /// The `key` option in its one spelling, or why it is not a key.
    pub check_key: fn(&str) -> Result<String>,
    /// A job's key, from the database's name and the job's. It is format: it never changes.
    pub key_of: fn(&str, &str) -> String,
    /// Connects, refuses a server whose locks would not exclude, and sets the session's timeouts.
    pub connect: fn(&Address) -> Answer<Box<dyn Server>>,
}

/// The server's number for a connection.
pub type Session = i64;

/// An open connection, on which each statement commits by itself.
pub trait Server {
    fn socket(&mut self) -> &mut sys::Socket;

    /// The database's name, as the server spells it.
    fn database(&mut self) -> Answer<String>;

    fn pulse(&mut self) -> Answer<Pulse>;

    /// Takes the lock, waiting in the server for at most `nap`.
    fn lock(&mut self, key: &str, nap: Duration) -> Answer<bool>;

    fn unlock(&mut self, key: &str) -> Answer<()>;

    /// Who holds each of these locks that is held. It takes none of them.
    fn holders(&mut self, keys: &[&str]) -> Answer<HashMap<String, Session>>;

    fn create_table(&mut self) -> Answer<()>;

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
pub struct Pulse {
    pub session: Session,
    pub now: Timestamp,
}

impl Pulse {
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
    Time(Option<Timestamp>),
}

impl Value {
    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(value) = self { *value } else { None }
    }

    pub fn real(&self) -> Option<f64> {
        if let Self::Real(value) = self { *value } else { None }
    }

    pub fn text(&self) -> Option<String> {
        if let Self::Text(value) = self { value.clone() } else { None }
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
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("there is no table joblock_runs")]
    NoTable,
    /// The statement failed, but the session may well go on.
    #[error("{0}")]
    Failed(String),
    /// The session is over, or can no longer be trusted with a lock.
    #[error("{0}")]
    Broken(String),
}

impl Fault {
    pub fn broken(cause: impl Display) -> Self {
        Self::Broken(cause.to_string())
    }

    pub fn read_only() -> Self {
        Self::broken("the server is read-only, and a replica does not share its primary's locks")
    }

    pub fn nonsense() -> Self {
        Self::broken("the server's answer makes no sense")
    }
}

//! What joblock asks of a database server, whichever it is.

mod fault;
pub mod stream;
mod timing;
pub mod tls;
mod value;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub use self::fault::{Answer, Fault};
use self::stream::Traffic;
pub use self::timing::Timing;
pub use self::value::Value;
use super::address::Address;
use crate::{Result, sys};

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
    pub connect: fn(&Address, &Arc<Traffic>) -> Answer<Box<dyn Server>>,
}

/// The server's number for a connection.
pub type SessionId = i64;

/// An open connection, on which each statement commits by itself.
pub trait Server {
    fn socket(&mut self) -> &mut sys::Socket;

    /// The session that the connection began with.
    fn session(&self) -> SessionId;

    /// The database's name, as the server spells it.
    fn database(&self) -> &str;

    fn heartbeat(&mut self) -> Answer<Heartbeat>;

    /// Takes the lock, waiting in the server for at most `limit`.
    fn lock(&mut self, key: &str, shared: bool, limit: Duration) -> Answer<bool>;

    /// Frees the lock, however often and in whichever mode it was granted.
    fn unlock(&mut self, key: &str) -> Answer<()>;

    /// Who holds each of these locks that is held. It takes none of them.
    fn holders(&mut self, keys: &[&str]) -> Answer<HashMap<String, Vec<SessionId>>>;

    /// Ends another session, if it has been in one of joblock's statements for `age` or longer.
    /// That test spares a session that was given the same number after a restart.
    fn end_stuck(&mut self, session: SessionId, age: Duration) -> Answer<()>;

    /// The rows that `sql` selects, with one of `values` bound to each `?`.
    fn query(&mut self, sql: &str, values: &[Value]) -> Answer<Vec<Vec<Value>>>;

    /// Likewise, how many rows `sql` matched.
    fn execute(&mut self, sql: &str, values: &[Value]) -> Answer<u64>;

    /// The one row that `sql` selects.
    fn query_row(&mut self, sql: &str, values: &[Value]) -> Answer<Vec<Value>> {
        self.query(sql, values)?.pop().ok_or_else(Fault::nonsense)
    }
}

/// What a statement gave.
#[derive(Default)]
pub struct Reply {
    pub rows: Vec<Vec<Value>>,
    pub matched: u64,
}

/// A sign of life.
pub struct Heartbeat {
    pub session: SessionId,
    /// The server's time, to the millisecond.
    pub now: Timestamp,
}

impl Heartbeat {
    /// From a row of the session, the time, and 1 if the server is a replica or else 0.
    pub fn of(row: &[Value]) -> Answer<Self> {
        match *row {
            [Value::Integer(Some(session)), Value::Time(Some(now)), Value::Integer(Some(0))] => {
                let now = Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now);
                Ok(Self { session, now })
            }
            [_, _, Value::Integer(Some(1))] => Err(Fault::read_only()),
            _ => Err(Fault::nonsense()),
        }
    }
}

//! What joblock asks of a database server, whichever it is.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::address::{Address, Kind};
use super::fault::{Answer, Fault};
use super::stream::Traffic;
use super::value::Value;
use crate::{Result, sys};

/// One kind of server.
pub struct Dialect {
    pub kind: Kind,
    /// The statements that create `joblock_runs` and `joblock_state`.
    pub runs_table: &'static str,
    pub state_table: &'static str,
    /// The server's time, as an expression.
    pub now: &'static str,
    pub has_shared_locks: bool,
    /// The `key` option in its one spelling, or why it is not a key.
    pub check_key: fn(&str) -> Result<String>,
    /// A job's key, from the database's name and the job's. It is format: it never changes.
    pub key_of: fn(&str, &str) -> String,
    pub connect: Connect,
}

/// Connects, refuses a server whose locks would not exclude, and sets the session's timeouts.
type Connect = fn(&Address, &Arc<Traffic>) -> Answer<Box<dyn Server>>;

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

    /// The sessions that have been in a statement on joblock's tables for `age` or longer, as far
    /// as this user may see them.
    fn stuck_sessions(&mut self, age: Duration) -> Answer<Vec<SessionId>>;

    fn end_session(&mut self, session: SessionId) -> Answer<()>;

    /// Runs one of the [`Dialect`]'s statements, for the table called `table`.
    fn create_table(&mut self, sql: &str, table: &str) -> Answer<()>;

    /// Whether it is worth reading a table that could not be read before.
    fn may_read(&mut self, table: &str) -> Answer<bool>;

    /// `row` is data, a name and a part. This adds the data to that row of a side table, and
    /// answers its new length.
    fn append(&mut self, table: &str, row: &[Value]) -> Answer<u64>;

    /// The rows that `sql` selects, with one of `values` bound to each `?`.
    fn query(&mut self, sql: &str, values: &[Value]) -> Answer<Vec<Vec<Value>>>;

    /// Likewise, how many rows `sql` matched.
    fn execute(&mut self, sql: &str, values: &[Value]) -> Answer<u64>;

    /// Like [`execute`](Self::execute), for a write that a failover must not undo.
    fn execute_replicated(&mut self, sql: &str, values: &[Value]) -> Answer<u64>;

    /// The one row that `sql` selects.
    fn query_row(&mut self, sql: &str, values: &[Value]) -> Answer<Vec<Value>> {
        self.query(sql, values)?.pop().ok_or_else(Fault::nonsense)
    }
}

/// Makes `request`, and if it finds no table, creates that and makes it again.
pub fn creating_table<T>(
    server: &mut dyn Server,
    sql: &str,
    table: &str,
    request: impl Fn(&mut dyn Server) -> Answer<T>,
) -> Answer<T> {
    match request(server) {
        Err(Fault::NoTable) => {
            // Of several who create it at once all but one may fail, `IF NOT EXISTS` or not.
            let created = server.create_table(sql, table);
            match request(server) {
                Err(Fault::NoTable) => created.and(Err(Fault::NoTable)),
                answer => answer,
            }
        }
        answer => answer,
    }
}

/// What a statement gave.
#[derive(Default)]
pub struct Reply {
    pub rows: Vec<Vec<Value>>,
    pub matched: u64,
    pub has_warning: bool,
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

//! What joblock asks of a database server, whichever it is.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::address::{Address, Kind};
use super::fault::{Answer, Fault};
use super::statement::{Reply, Statement};
use super::stream::Traffic;
use super::value::Value;
use crate::{Result, sys};

/// One kind of server.
pub struct Dialect {
    pub kind: Kind,
    /// The statements that create or upgrade the tables. Each paragraph can run by itself, and again.
    pub schema: &'static str,
    /// It selects the session, the time, and 1 if the server is read-only or else 0.
    pub heartbeat: &'static str,
    pub has_shared_locks: bool,
    /// Set if the server frees the lock of a connection that is open but silent. The statement has
    /// it do that after this long, or with `None` as late as it can.
    pub limit_silence: Option<LimitSilence>,
    /// The `key` option in its one spelling, or why it is not a key.
    pub check_key: fn(&str) -> Result<String>,
    /// A job's key, from the database's name and the job's. It is format: it never changes.
    pub key_of: fn(&str, &str) -> String,
    /// The statement that frees a lock, given its key and whether it is shared.
    pub unlock: fn(&str, bool) -> Statement,
    pub connect: Connect,
}

pub type LimitSilence = fn(Option<Duration>) -> Statement;

/// Connects, refuses a server whose locks would not exclude, and sets the session's timeouts.
type Connect = fn(&Address, &Arc<Traffic>) -> Answer<Box<dyn Server>>;

/// The server's number for a connection.
pub type SessionId = i64;

/// An open connection.
pub trait Server {
    fn dialect(&self) -> &'static Dialect;

    fn socket(&mut self) -> &mut sys::Socket;

    /// The session that the connection began with.
    fn session(&self) -> SessionId;

    /// The database's name, as the server spells it.
    fn database(&self) -> &str;

    /// Takes a lock that this session does not have, waiting in the server for at most `limit`.
    fn lock(&mut self, key: &str, shared: bool, limit: Duration) -> Answer<bool>;

    /// Who holds each of these locks that is held. It takes none of them.
    fn holders(&mut self, keys: &[String]) -> Answer<HashMap<String, Vec<SessionId>>>;

    /// The sessions that have been in a statement on joblock's tables for `age` or longer, as far
    /// as this user may see them.
    fn stuck_sessions(&mut self, age: Duration) -> Answer<Vec<SessionId>>;

    fn end_session(&mut self, session: SessionId) -> Answer<()>;

    /// Runs a paragraph of the [schema](Dialect::schema).
    fn define(&mut self, sql: &str) -> Answer<()>;

    /// Has the session outlive this object, for as long as another process has its socket.
    fn leave_open(&mut self);

    /// Runs the statements in one round trip, as far as the first that fails.
    fn batch(&mut self, statements: &[Statement]) -> Vec<Answer<Reply>>;

    /// Like [`batch`](Self::batch), for writes that a failover must not undo.
    fn batch_replicated(&mut self, statements: &[Statement]) -> Vec<Answer<Reply>> {
        self.batch(statements)
    }

    fn run(&mut self, statement: Statement) -> Answer<Reply> {
        self.batch(&[statement]).pop().ok_or_else(Fault::nonsense)?
    }

    /// The rows that `select` gives. No table is no rows.
    fn rows(&mut self, select: Statement) -> Answer<Vec<Vec<Value>>> {
        rows_in(self.run(select))
    }
}

pub fn rows_in(reply: Answer<Reply>) -> Answer<Vec<Vec<Value>>> {
    match reply {
        Err(Fault::NoTable) => Ok(Vec::new()),
        reply => Ok(reply?.rows),
    }
}

/// Runs every statement, whichever fail. It is one round trip if none does.
pub fn run_each(server: &mut dyn Server, statements: &[Statement]) -> Answer<Vec<Answer<Reply>>> {
    let mut replies = Vec::new();
    while replies.len() < statements.len() {
        let batch = server.batch(&statements[replies.len()..]);
        match batch.last() {
            None => return Err(Fault::nonsense()),
            Some(Err(broken @ Fault::Broken(_))) => return Err(broken.clone()),
            Some(_) => replies.extend(batch),
        }
    }
    Ok(replies)
}

/// Makes sure that the session lives, and answers the server's time. Only its own session can
/// release a lock, so the same session means the same lock.
pub fn heartbeat(server: &mut dyn Server) -> Answer<Timestamp> {
    Ok(with_heartbeat(server, [])?.0)
}

/// Like [`heartbeat`], and runs each of `statements` in the same round trip.
pub fn with_heartbeat<const COUNT: usize>(
    server: &mut dyn Server,
    statements: [Statement; COUNT],
) -> Answer<(Timestamp, [Answer<Reply>; COUNT])> {
    let beat = Statement::plain(server.dialect().heartbeat);
    let mut replies = run_each(server, &[&statements[..], std::slice::from_ref(&beat)].concat())?;
    // One failure may be a cancelled statement. Two are not.
    let reply = match replies.pop() {
        Some(Ok(reply)) => reply,
        _ => server.run(beat).map_err(Fault::broken)?,
    };
    let heartbeat = Heartbeat::of(reply.rows.first().ok_or_else(Fault::nonsense)?)?;
    if heartbeat.session != server.session() {
        return Err(Fault::broken("a proxy moved the connection to another session"));
    }
    Ok((heartbeat.now, replies.try_into().map_err(|_| Fault::nonsense())?))
}

/// A sign of life.
pub struct Heartbeat {
    pub session: SessionId,
    pub now: Timestamp,
}

impl Heartbeat {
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

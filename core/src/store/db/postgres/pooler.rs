//! Telling a session of our own from one that a pooler shares among its clients.
//!
//! Nothing here leaves a setting or a lock in the session.

use std::sync::Arc;
use std::time::Duration;

use super::client::Client;
use super::login::{self, APPLICATION_NAME};
use crate::store::db::address::Address;
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::server::SessionId;
use crate::store::db::stream::Traffic;
use crate::store::db::value::Value;

const ROUNDS: u32 = 5;
const SESSION: &str = "SELECT pg_backend_pid()";

/// The connection's session, unless it is a replica's or is shared.
pub fn own_session(
    client: &mut Client,
    address: &Address,
    traffic: &Arc<Traffic>,
) -> Answer<SessionId> {
    // For this one statement, NULL sets the name back to the one that the session was opened with.
    let sql =
        "SELECT pg_backend_pid(), pg_is_in_recovery(), set_config('application_name', NULL, true)";
    let row = client.query(sql, &[])?.rows.pop().unwrap_or_default();
    let [Value::Integer(Some(session)), is_replica, opened_as] = &row[..] else {
        return Err(Fault::nonsense());
    };
    if is_replica.integer() == Some(1) {
        return Err(Fault::read_only());
    }
    // A pooler makes up the process that it names at the login, or opens sessions in its own name.
    let is_direct =
        *session == i64::from(client.backend.0) && *opened_as == APPLICATION_NAME.into();
    if is_direct {
        return Ok(*session);
    }
    let limit = address.timing.heartbeat();
    if has_locks(client)?
        || is_shared(*session, client, &mut login::connect(address, traffic)?, limit)?
    {
        return Err(Fault::broken(
            "a pooler shares each session, and so each lock, among its clients: \
             connect directly, or in session mode (PgBouncer's pool_mode = session)",
        ));
    }
    Ok(*session)
}

/// A session is granted any lock that it has, even one that another client took through it.
fn has_locks(client: &mut Client) -> Answer<bool> {
    let sql = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";
    Ok(!client.query(sql, &[])?.rows.is_empty())
}

/// A pool that lends a session for one transaction lends either the next one in turn, which
/// changes ours, or the one that it last got back, which gives ours to the `twin`. The twin is
/// given `limit` to get a session out of the pool.
fn is_shared(
    session: SessionId,
    client: &mut Client,
    twin: &mut Client,
    limit: Duration,
) -> Answer<bool> {
    let ours = [[Value::Integer(Some(session))]];
    let mut has_moved = || -> Answer<bool> { Ok(client.query(SESSION, &[])?.rows != ours) };
    for _ in 0..ROUNDS {
        if has_moved()? {
            return Ok(true);
        }
        twin.send_queries(&[(SESSION, &[])])?;
        let is_answered = twin.is_answered_within(limit)?;
        if has_moved()? {
            return Ok(true);
        }
        // The twin was ahead of us in any queue. If it still has no answer, we were not in one.
        if !is_answered && !twin.is_answered_within(limit / 10)? {
            break;
        }
        match twin.reply() {
            Ok(theirs) if theirs.rows == ours => return Ok(true),
            Ok(_) => {}
            Err(_) => break,
        }
    }
    Ok(false)
}

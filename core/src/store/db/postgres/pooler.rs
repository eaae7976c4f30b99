//! Telling a session of our own from one that a pooler shares among its clients.
//!
//! Nothing here leaves a setting or a lock in the session.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::client::Client;
use super::login::{self, APPLICATION_NAME};
use crate::store::db::address::Address;
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::server::SessionId;
use crate::store::db::stream::Traffic;
use crate::store::db::value::Value;

const ROUNDS: u32 = 5;
/// Without the comment, Pgpool-II may ask a standby.
const SESSION: &str = "/*NO LOAD BALANCE*/ SELECT pg_backend_pid()";
/// The session, and its own count of its transactions.
const TRANSACTION: &str = "/*NO LOAD BALANCE*/ SELECT pid, split_part(virtualxid, '/', 2)::bigint \
    FROM pg_locks WHERE pid = pg_backend_pid() AND virtualxid = virtualtransaction";
/// How long a pooler is given to reset the session of a client that has left.
const RESET_TIME: Duration = Duration::from_secs(1);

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
    if has_locks(client)? || is_shared(*session, client, login::connect(address, traffic)?, limit)?
    {
        return Err(Fault::broken(
            "a pooler shares each session, and so each lock, among its clients: \
             connect directly, or in session mode (PgBouncer's pool_mode = session, \
             with its usual server_reset_query)",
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
    mut twin: Client,
    limit: Duration,
) -> Answer<bool> {
    let ours = [[Value::Integer(Some(session))]];
    let mut has_moved = || -> Answer<bool> { Ok(client.query(SESSION, &[])?.rows != ours) };
    let question = format!("{TRANSACTION} -- for {session}");
    let mut transactions = Vec::new();
    for _ in 0..ROUNDS {
        if has_moved()? {
            return Ok(true);
        }
        twin.send_queries(&[(&question, &[])])?;
        let is_answered = twin.is_answered_within(limit)?;
        if has_moved()? {
            return Ok(true);
        }
        // The twin was ahead of us in any queue. If it still has no answer, we were not in one.
        if !is_answered && !twin.is_answered_within(limit / 10)? {
            return Ok(false);
        }
        let Ok(mut reply) = twin.reply() else { return Ok(false) };
        let row = reply.rows.pop().unwrap_or_default();
        let [Value::Integer(Some(theirs)), Value::Integer(Some(number))] = row[..] else {
            return Err(Fault::nonsense());
        };
        transactions.push((theirs, number));
    }
    let (theirs, _) = transactions[0];
    let has_stayed = transactions.iter().all(|(its_session, _)| *its_session == theirs);
    // The server has transactions of its own now and then, but not between every two.
    let is_undisturbed = transactions.windows(2).any(|two| two[0].1.abs_diff(two[1].1) == 1);
    if theirs == session || !has_stayed || !is_undisturbed {
        return Ok(true);
    }
    outlives_its_client(theirs, &question, twin, client)
}

/// A pooler of several processes has a pool in each, so the twin may never meet our session. But
/// where a session is a client's own, nobody else uses it, and it is reset when that client leaves.
/// `question` is the last that the `twin` asked in its `session`.
fn outlives_its_client(
    session: SessionId,
    question: &str,
    twin: Client,
    client: &mut Client,
) -> Answer<bool> {
    let sql = "/*NO LOAD BALANCE*/ SELECT query FROM pg_stat_activity WHERE pid = ?::int";
    let mut last_statement = || -> Answer<String> {
        let row = client.query(sql, &[Value::Integer(Some(session))])?.rows.pop();
        Ok(row.and_then(|row| row.first()?.text()).unwrap_or_default())
    };
    let before = last_statement()?;
    if before != question {
        // A server with `track_activities` off shows none.
        return Ok(!before.is_empty());
    }
    drop(twin);
    let left = Instant::now();
    loop {
        let is_late = left.elapsed() > RESET_TIME;
        if last_statement()? != question {
            return Ok(false);
        }
        if is_late {
            return Ok(true);
        }
        std::thread::sleep(left.elapsed() / 2);
    }
}

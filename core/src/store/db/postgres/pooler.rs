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
use crate::store::db::statement::Reply;
use crate::store::db::stream::Traffic;
use crate::store::db::value::Value;

const ROUNDS: u32 = 5;
/// For this one transaction, NULL sets the name back to the one that the session was opened with.
pub const OPENED_AS: &str = "SELECT set_config('application_name', NULL, true)";
const SESSION: &str = "SELECT pg_backend_pid()";
/// The session, and its own count of its transactions.
const TRANSACTION: &str = "SELECT pid, split_part(virtualxid, '/', 2)::bigint \
    FROM pg_locks WHERE pid = pg_backend_pid() AND virtualxid = virtualtransaction";
/// How long a pooler is given to reset the session of a client that has left.
const RESET_TIME: Duration = Duration::from_secs(1);

/// A pooler makes up the process that it names at the login, or opens sessions in its own name.
/// `opened_as` is the reply to [`OPENED_AS`].
pub fn is_direct(session: SessionId, opened_as: &Reply, client: &Client) -> bool {
    session == i64::from(client.backend.0) && opened_as.rows == [[APPLICATION_NAME.into()]]
}

pub fn check_is_not_shared(
    session: SessionId,
    client: &mut Client,
    address: &Address,
    traffic: &Arc<Traffic>,
) -> Answer<()> {
    let twin = login::connect(address, traffic)?;
    if is_shared(session, client, twin, address.timing.heartbeat())? {
        return Err(shared());
    }
    Ok(())
}

/// A session is granted any lock that it has, even one that another client took through it.
pub fn check_is_still_ours(session: SessionId, client: &mut Client) -> Answer<()> {
    let sql = "SELECT pg_backend_pid(), count(*) FROM pg_locks \
        WHERE locktype = 'advisory' AND pid = pg_backend_pid()";
    let with_no_lock = [Value::Integer(Some(session)), Value::Integer(Some(0))];
    if client.query(sql, &[])?.rows != [with_no_lock] {
        return Err(shared());
    }
    Ok(())
}

fn shared() -> Fault {
    Fault::broken(
        "a pooler shares each session, and so each lock, among its clients: \
         connect directly, or in session mode (PgBouncer's pool_mode = session, \
         with its usual server_reset_query)",
    )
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
    let sql = "SELECT query FROM pg_stat_activity WHERE pid = ?::int";
    let mut last_statement = || -> Answer<String> {
        let row = client.query(sql, &[Value::Integer(Some(session))])?.rows.pop();
        Ok(row.and_then(|row| row.first()?.text()).unwrap_or_default())
    };
    let before = last_statement()?;
    if !before.ends_with(question) {
        // A server with `track_activities` off shows none.
        return Ok(!before.is_empty());
    }
    drop(twin);
    let left = Instant::now();
    loop {
        let is_late = left.elapsed() > RESET_TIME;
        if !last_statement()?.ends_with(question) {
            return Ok(false);
        }
        if is_late {
            return Ok(true);
        }
        std::thread::sleep(left.elapsed() / 2);
    }
}

//! PostgreSQL: a session's advisory lock.
//!
//! The messages are `postgres-protocol`'s, sent over joblock's own stream. A whole driver would
//! hide the socket and the session's number, and bring an event loop that a fork copies.

mod client;
mod login;
mod pin;
mod pooler;
mod tables;
mod value;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use postgres_protocol::escape::escape_identifier;
use sha2::{Digest, Sha256};

use self::client::Client;
use self::pin::Pin;
use super::address::{Address, Kind};
use super::fault::{Answer, Fault};
use super::server::{Dialect, Heartbeat, Server, SessionId};
use super::statement::{Reply, Statement};
use super::stream::Traffic;
use super::timing::Timing;
use super::value::Value;
use crate::{Error, Result, sys};

pub const DIALECT: Dialect = Dialect {
    kind: Kind::Postgres,
    schema: concat!(include_str!("schema.sql"), "\n", include_str!("close.sql")),
    heartbeat: HEARTBEAT,
    has_shared_locks: true,
    limit_silence: None,
    check_key,
    key_of,
    unlock,
    connect,
};

/// A former primary may be fenced by a setting. A user who has that setting alone may still look.
///
/// `ALTER DATABASE` and `ALTER ROLE` change no session that is open, so this reads from the catalog
/// what a new one would get. A user's own setting comes first there, and a URL's before that.
const HEARTBEAT: &str = "SELECT pg_backend_pid(), clock_timestamp(), CASE \
    WHEN pg_is_in_recovery() THEN true \
    WHEN (SELECT split_part(it, '=', 2)::bool FROM pg_db_role_setting, unnest(setconfig) AS it \
        WHERE it LIKE 'default_transaction_read_only=%' \
        AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database())) \
        AND (setrole = 0 OR pg_get_userbyid(setrole) = session_user \
            AND current_setting('default_transaction_read_only') = 'off') \
        ORDER BY setrole DESC, setdatabase DESC LIMIT 1) \
    THEN (SELECT setting = 'on' OR source <> 'client' FROM pg_settings \
        WHERE name = 'default_transaction_read_only') \
    WHEN current_setting('default_transaction_read_only') = 'off' THEN false \
    ELSE (SELECT source NOT IN ('user', 'database user', 'client') FROM pg_settings \
        WHERE name = 'default_transaction_read_only') END";

/// For one transaction. The session's own commits wait for the disk, but not for a standby.
const COMMIT_ON_STANDBY: &str = "SELECT set_config('synchronous_commit', 'on', true), \
    set_config('client_min_messages', 'warning', true)";

fn check_key(key: &str) -> Result<String> {
    key.parse().map(|key: i64| key.to_string()).map_err(|_| {
        Error::invalid(format_args!(
            "the key \"{key}\" is not a 64-bit integer, as PostgreSQL needs"
        ))
    })
}

/// Each database has advisory locks of its own.
fn key_of(_database: &str, name: &str) -> String {
    let digest = Sha256::digest(name);
    i64::from_be_bytes(std::array::from_fn(|index| digest[index])).to_string()
}

fn unlock(key: &str, shared: bool) -> Statement {
    let sql = format!("SELECT pg_advisory_unlock{}(?)", mode(shared));
    Statement::new(sql, [Value::Integer(key.parse().ok())])
}

/// The suffix of the functions for a lock in this mode.
fn mode(shared: bool) -> &'static str {
    if shared { "_shared" } else { "" }
}

struct Postgres {
    client: Client,
    address: Address,
    session: SessionId,
    /// Set behind a pooler.
    pin: Option<Pin>,
}

fn connect(address: &Address, traffic: &Arc<Traffic>) -> Answer<Box<dyn Server>> {
    let mut client = login::connect(address, traffic)?;
    let questions = [HEARTBEAT, pooler::OPENED_AS, tables::FIRST_SCHEMA];
    client.send_statements(&questions.map(Statement::plain))?;
    let replies: Vec<_> = client.replies().into_iter().collect::<Answer<_>>()?;
    let [heartbeat, opened_as, first_schema] = &replies[..] else { return Err(Fault::nonsense()) };
    let session = Heartbeat::of(heartbeat.rows.first().ok_or_else(Fault::nonsense)?)?.session;
    // A URL's own path is not in force yet.
    if address.schemas.is_empty() {
        tables::check_are_on_path(first_schema, address)?;
    }

    let settings = settings(address, client.version);
    if pooler::is_direct(session, opened_as, &client) {
        client.set_with_next_request(&settings)?;
        return Ok(Box::new(Postgres { client, address: address.clone(), session, pin: None }));
    }
    pooler::check_is_not_shared(session, &mut client, address, traffic)?;
    let pin = Pin::new(&settings);
    pin.begin(&mut client)?;
    pooler::check_is_still_ours(session, &mut client)?;
    let mut server = Postgres { client, address: address.clone(), session, pin: Some(pin) };
    // That check has left its snapshot in the transaction.
    server.run(Statement::plain("ROLLBACK"))?;
    Ok(Box::new(server))
}

/// Keepalives free the lock of a vanished host. A stopped process keeps it, as its kernel answers
/// them. Each of the server's own timeouts is replaced.
fn settings(address: &Address, version: u32) -> Vec<(&'static str, String)> {
    let Timing { failover_after, patience, statement } = address.timing;
    let third = Timing::whole_seconds(patience).to_string();
    // With each, the first version that has it.
    let mut settings = vec![
        (0, "tcp_keepalives_idle", third.clone()),
        (0, "tcp_keepalives_interval", third),
        (0, "tcp_keepalives_count", "2".into()),
        (12, "tcp_user_timeout", failover_after.as_millis().to_string()),
        (0, "lock_timeout", statement.as_millis().to_string()),
        (0, "statement_timeout", (2 * statement).as_millis().to_string()),
        (14, "idle_session_timeout", "0".into()),
        (17, "transaction_timeout", "0".into()),
        (0, "default_transaction_isolation", "read committed".into()),
        (0, "synchronous_commit", "local".into()),
    ];
    if !address.schemas.is_empty() {
        let schemas: Vec<_> = address.schemas.iter().map(|name| escape_identifier(name)).collect();
        settings.push((0, "search_path", schemas.join(", ")));
    }
    settings.retain(|(since, ..)| version >= *since);
    settings.into_iter().map(|(_, name, value)| (name, value)).collect()
}

impl Postgres {
    /// This scans all of the server's locks.
    fn has_lock(&mut self, key: i64) -> Answer<bool> {
        let holders = self.holders(&[key.to_string()])?;
        Ok(holders.values().flatten().any(|&holder| holder == self.session))
    }

    /// Runs the statements as one transaction, and answers the last one's reply.
    fn run_all(&mut self, statements: &[Statement]) -> Answer<Reply> {
        self.batch(statements).pop().ok_or_else(Fault::nonsense)?
    }

    /// Like [`Server::batch`], and calls `meanwhile` once the statements are on their way.
    fn exchange(
        &mut self,
        statements: &[Statement],
        meanwhile: impl FnOnce(&mut Client) -> Answer<()>,
    ) -> Vec<Answer<Reply>> {
        let Self { client, pin, .. } = self;
        let pinned = pin.as_ref().map(|pin| (pin, pin.request(statements)));
        let sent = pinned.as_ref().map_or(statements, |(_, request)| &request.statements);
        if let Err(fault) = client.send_statements(sent).and_then(|()| meanwhile(client)) {
            return vec![Err(fault)];
        }
        let replies = match pinned {
            Some((pin, request)) => pin.replies(&request, client),
            None => client.replies(),
        };
        // A write whose reply is missing must not pass for one that was made.
        if replies.len() != statements.len() && replies.iter().all(Answer::is_ok) {
            return vec![Err(Fault::nonsense())];
        }
        replies
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Some(pin) = self.pin.as_ref().filter(|_| self.client.says_goodbye) {
            pin.end(&mut self.client, self.address.timing.heartbeat());
        }
    }
}

impl Server for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn socket(&mut self) -> &mut sys::Socket {
        &mut self.client.stream.socket
    }

    fn session(&self) -> SessionId {
        self.session
    }

    fn database(&self) -> &str {
        &self.address.database
    }

    fn lock(&mut self, key: &str, shared: bool, limit: Duration) -> Answer<bool> {
        let key: i64 = key.parse().map_err(|_| Fault::nonsense())?;
        let mode = mode(shared);
        let mut statements = Vec::new();
        if !limit.is_zero() {
            // The wait is for the transaction's lock, so the session's is granted once however the
            // wait ends. A timeout that was not caught would put an error in the server's log.
            let limit = limit.min(self.address.timing.statement).as_millis().max(1);
            statements.push(Statement::plain(format!(
                "DO $$ BEGIN
                    SET LOCAL lock_timeout = {limit};
                    PERFORM pg_advisory_xact_lock{mode}('{key}');
                EXCEPTION WHEN lock_not_available OR query_canceled THEN END $$"
            )));
        }
        statements.push(Statement::plain(format!(
            "SELECT CASE WHEN current_setting('transaction_read_only') = 'off' \
             THEN pg_try_advisory_lock{mode}('{key}') END"
        )));
        let reply = self.run_all(&statements)?;
        let answer = reply.rows.first().and_then(|row| row.first()).ok_or_else(Fault::nonsense)?;
        let won = answer.integer().ok_or_else(Fault::read_only)? == 1;
        if won && self.pin.is_some() && !self.has_lock(key)? {
            return Err(Fault::granted_elsewhere());
        }
        Ok(won)
    }

    fn holders(&mut self, keys: &[String]) -> Answer<HashMap<String, Vec<SessionId>>> {
        let keys: Vec<i64> = keys.iter().filter_map(|key| key.parse().ok()).collect();
        let keys: Vec<_> = keys.iter().map(i64::to_string).collect();
        let sql = "SELECT classid::int8 << 32 | objid::int8, pid FROM pg_locks
            WHERE locktype = 'advisory' AND objsubid = 1 AND granted
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND classid::int8 << 32 | objid::int8 IN (SELECT unnest(string_to_array(?, ','))::int8)";
        let mut holders: HashMap<_, Vec<_>> = HashMap::new();
        for row in self.run(Statement::new(sql, [keys.join(",").as_str().into()]))?.rows {
            let [Value::Integer(Some(key)), session] = &row[..] else {
                return Err(Fault::nonsense());
            };
            // A prepared transaction has locks, but no session.
            holders.entry(key.to_string()).or_default().push(session.integer().unwrap_or(0));
        }
        Ok(holders)
    }

    fn stuck_sessions(&mut self, age: Duration) -> Answer<Vec<SessionId>> {
        let sql = "SELECT pid FROM pg_stat_activity
            WHERE application_name = 'joblock' AND state = 'active'
            AND query_start <= clock_timestamp() - make_interval(secs => ?)";
        let rows = self.run(Statement::new(sql, [Value::Real(Some(age.as_secs_f64()))]))?.rows;
        Ok(rows.iter().filter_map(|row| row[0].integer()).collect())
    }

    fn end_session(&mut self, session: SessionId) -> Answer<()> {
        self.run(Statement::plain(format!("SELECT pg_terminate_backend({session})"))).map(drop)
    }

    /// One session at a time does this, so that two users do not each create a set of tables. No
    /// table is ever seen before it is closed to visitors.
    fn define(&mut self, sql: &str) -> Answer<()> {
        // No job has a control character in its name.
        let key = key_of("", "\u{1}tables");
        if !self.lock(&key, false, self.address.timing.statement)? {
            return Err(Fault::Blocked("another session is creating the tables".into()));
        }
        let defined = self.run(Statement::plain(tables::FIRST_SCHEMA)).and_then(|first_schema| {
            tables::check_are_on_path(&first_schema, &self.address)?;
            let statements = [tables::BESIDE_THE_OTHERS, sql, include_str!("close.sql")];
            self.run_all(&statements.map(Statement::plain))
        });
        self.run(unlock(&key, false))?;
        defined.map(drop)
    }

    fn leave_open(&mut self) {
        self.client.says_goodbye = false;
    }

    fn batch(&mut self, statements: &[Statement]) -> Vec<Answer<Reply>> {
        self.exchange(statements, |_| Ok(()))
    }

    /// No timeout of the server's ends the wait for a standby that is down, so this cancels it.
    /// The server then keeps the write, and warns.
    fn batch_replicated(&mut self, statements: &[Statement]) -> Vec<Answer<Reply>> {
        let statements = [&[Statement::plain(COMMIT_ON_STANDBY)], statements].concat();
        let (address, mut is_late) = (self.address.clone(), false);
        let mut replies = self.exchange(&statements, |client| {
            is_late = !client.is_answered_within(2 * address.timing.statement)?;
            if is_late {
                let _ = login::cancel(client, &address);
            }
            Ok(())
        });
        if is_late && replies.iter().flatten().any(|reply| reply.has_warning) {
            return vec![Err(Fault::Unreplicated)];
        }
        if replies.first().is_some_and(Answer::is_ok) {
            drop(replies.remove(0));
        }
        replies
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_keys() {
        for (name, key) in [
            ("backup", "6111399565520850680"),
            ("BACKUP", "5489608925756349490"),
            ("отчет", "-2286804068034673074"),
        ] {
            assert_eq!(key_of("shop", name), key);
        }
    }

    #[test]
    fn a_key_is_spelled_as_the_server_spells_it() {
        assert_eq!(["+7", "-007"].map(|key| check_key(key).unwrap()), ["7", "-7"]);
        assert!(["", "payouts", "9223372036854775808"].iter().all(|key| check_key(key).is_err()));
    }
}

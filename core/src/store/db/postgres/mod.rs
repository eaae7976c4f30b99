//! PostgreSQL: a session's advisory lock.
//!
//! The messages are `postgres-protocol`'s, sent over joblock's own stream. A whole driver would
//! hide the socket and the session's number, and bring an event loop that a fork copies.

mod client;
mod login;
mod pooler;
mod value;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use postgres_protocol::escape::escape_identifier;
use sha2::{Digest, Sha256};

use self::client::Client;
use super::address::{Address, Kind};
use super::fault::{Answer, Fault};
use super::server::{Dialect, Server, SessionId};
use super::statement::{Reply, Statement};
use super::stream::Traffic;
use super::timing::Timing;
use super::value::Value;
use crate::{Error, Result, sys};

pub const DIALECT: Dialect = Dialect {
    kind: Kind::Postgres,
    schema: include_str!("schema.sql"),
    heartbeat: "SELECT pg_backend_pid(), clock_timestamp(), pg_is_in_recovery()",
    has_shared_locks: true,
    check_key,
    key_of,
    unlock,
    connect,
};

/// For one transaction. The session's own commits wait for the disk, but not for a standby.
const COMMIT_ON_STANDBY: &str = "SELECT set_config('synchronous_commit', 'on', true), \
    set_config('client_min_messages', 'warning', true)";

/// A new table goes beside `joblock_runs`, which all users share. By itself it would go to the first
/// schema on this user's path, where other users' runs would not find their period or their pause.
const BESIDE_THE_OTHERS: &str = "SELECT set_config('search_path', relnamespace::regnamespace::text, \
    true) FROM pg_class WHERE oid = to_regclass('joblock_runs')";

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
}

fn connect(address: &Address, traffic: &Arc<Traffic>) -> Answer<Box<dyn Server>> {
    let mut client = login::connect(address, traffic)?;
    // Before any setting, which would stay behind in a session that others go on to use.
    let session = pooler::own_session(&mut client, address, traffic)?;
    client.script_with_next_request(&settings(address, client.version))?;
    Ok(Box::new(Postgres { client, address: address.clone(), session }))
}

/// Keepalives free the lock of a vanished host. A stopped process keeps it, as its kernel answers
/// them. Each of the server's own timeouts is replaced.
fn settings(address: &Address, version: u32) -> String {
    let Timing { failover_after, patience, statement } = address.timing;
    let third = Timing::whole_seconds(patience).to_string();
    // With each, the first version that has it.
    let settings = [
        (0, "tcp_keepalives_idle", third.clone()),
        (0, "tcp_keepalives_interval", third),
        (0, "tcp_keepalives_count", "2".into()),
        (12, "tcp_user_timeout", failover_after.as_millis().to_string()),
        (0, "lock_timeout", statement.as_millis().to_string()),
        (0, "statement_timeout", (2 * statement).as_millis().to_string()),
        (14, "idle_session_timeout", "0".into()),
        (17, "transaction_timeout", "0".into()),
        (0, "default_transaction_isolation", "'read committed'".into()),
        (0, "synchronous_commit", "local".into()),
    ];
    let mut sql = String::new();
    for (_, name, value) in settings.iter().filter(|(since, ..)| version >= *since) {
        sql += &format!("SET {name} = {value};");
    }
    if !address.schemas.is_empty() {
        let schemas: Vec<_> = address.schemas.iter().map(|name| escape_identifier(name)).collect();
        sql += &format!("SET search_path = {}", schemas.join(", "));
    }
    sql
}

impl Postgres {
    /// Only PostgreSQL itself names the session's own process at the login.
    fn is_direct(&self) -> bool {
        self.session == i64::from(self.client.backend.0)
    }

    /// This scans all of the server's locks.
    fn has_lock(&mut self, key: i64) -> Answer<bool> {
        let holders = self.holders(&[key.to_string()])?;
        Ok(holders.values().flatten().any(|&holder| holder == self.session))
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
        let mut sql = format!("SELECT pg_try_advisory_lock{mode}('{key}')");
        if !limit.is_zero() {
            // The wait is for the transaction's lock, so the session's is granted once however the
            // wait ends. A timeout that was not caught would put an error in the server's log.
            let limit = limit.min(self.address.timing.statement).as_millis().max(1);
            sql = format!(
                "DO $$ BEGIN
                    SET LOCAL lock_timeout = {limit};
                    PERFORM pg_advisory_xact_lock{mode}('{key}');
                EXCEPTION WHEN lock_not_available OR query_canceled THEN END $$; {sql}"
            );
        }
        let won = self.client.script(&sql)?.rows == [["t".into()]];
        if won && !self.is_direct() && !self.has_lock(key)? {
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
        for row in self.client.query(sql, &[keys.join(",").as_str().into()])?.rows {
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
            AND query_start <= now() - make_interval(secs => ?)";
        let rows = self.client.query(sql, &[Value::Real(Some(age.as_secs_f64()))])?.rows;
        Ok(rows.iter().filter_map(|row| row[0].integer()).collect())
    }

    fn end_session(&mut self, session: SessionId) -> Answer<()> {
        self.client.script(&format!("SELECT pg_terminate_backend({session})")).map(drop)
    }

    fn define(&mut self, sql: &str) -> Answer<()> {
        self.client.script(&format!("{BESIDE_THE_OTHERS}; {sql}")).map(drop)
    }

    fn batch(&mut self, statements: &[Statement]) -> Vec<Answer<Reply>> {
        match self.client.send_statements(statements) {
            Ok(()) => self.client.replies(),
            Err(fault) => vec![Err(fault)],
        }
    }

    /// No timeout of the server's ends the wait for a standby that is down, so this cancels it.
    /// The server then keeps the write, and warns.
    fn batch_replicated(&mut self, statements: &[Statement]) -> Vec<Answer<Reply>> {
        let statements = [&[Statement::plain(COMMIT_ON_STANDBY)], statements].concat();
        let sent = self.client.send_statements(&statements);
        let limit = 2 * self.address.timing.statement;
        let is_late = match sent.and_then(|()| self.client.is_answered_within(limit)) {
            Ok(is_answered) => !is_answered,
            Err(fault) => return vec![Err(fault)],
        };
        if is_late {
            let _ = login::cancel(&self.client, &self.address);
        }
        let mut replies = self.client.replies();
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

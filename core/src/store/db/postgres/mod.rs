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
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::server::{Dialect, Heartbeat, Server, SessionId};
use crate::store::db::stream::Traffic;
use crate::store::db::timing::Timing;
use crate::store::db::value::Value;
use crate::{Error, Result, sys};

pub const DIALECT: Dialect = Dialect {
    kind: Kind::Postgres,
    runs_table: include_str!("../sql/postgres_runs.sql"),
    state_table: include_str!("../sql/postgres_state.sql"),
    now: "clock_timestamp()",
    has_shared_locks: true,
    check_key,
    key_of,
    connect,
};

/// For one transaction. The session's own commits wait for the disk, but not for a standby.
const COMMIT_LATER: &str = "SELECT set_config('synchronous_commit', 'off', true)";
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

struct Postgres {
    client: Client,
    address: Address,
    session: SessionId,
    /// Each lock that the session was granted: its key, and the suffix for its mode.
    grants: Vec<(i64, &'static str)>,
}

fn connect(address: &Address, traffic: &Arc<Traffic>) -> Answer<Box<dyn Server>> {
    let mut client = login::connect(address, traffic)?;
    // Before any setting, which would stay behind in a session that others go on to use.
    let session = pooler::own_session(&mut client, address, traffic)?;
    client.script(&settings(address, client.version))?;
    Ok(Box::new(Postgres { client, address: address.clone(), session, grants: Vec::new() }))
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

impl Server for Postgres {
    fn socket(&mut self) -> &mut sys::Socket {
        &mut self.client.stream.socket
    }

    fn session(&self) -> SessionId {
        self.session
    }

    fn database(&self) -> &str {
        &self.address.database
    }

    fn heartbeat(&mut self) -> Answer<Heartbeat> {
        let sql = "SELECT pg_backend_pid(), clock_timestamp(), pg_is_in_recovery()";
        Heartbeat::of(&self.query_row(sql, &[])?)
    }

    fn lock(&mut self, key: &str, shared: bool, limit: Duration) -> Answer<bool> {
        let key: i64 = key.parse().map_err(|_| Fault::nonsense())?;
        let mode = if shared { "_shared" } else { "" };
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
        if won {
            self.grants.push((key, mode));
        }
        Ok(won)
    }

    fn unlock(&mut self, key: &str) -> Answer<()> {
        let key: i64 = key.parse().map_err(|_| Fault::nonsense())?;
        let mut sql = String::new();
        for (_, mode) in self.grants.extract_if(.., |grant| grant.0 == key) {
            sql += &format!("SELECT pg_advisory_unlock{mode}('{key}');");
        }
        self.client.script(&sql).map(drop)
    }

    fn holders(&mut self, keys: &[&str]) -> Answer<HashMap<String, Vec<SessionId>>> {
        let sql = "SELECT classid, objid, pid FROM pg_locks
            WHERE locktype = 'advisory' AND objsubid = 1 AND granted
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for row in self.query(sql, &[])? {
            let [Value::Integer(Some(high)), Value::Integer(Some(low)), session] = &row[..] else {
                return Err(Fault::nonsense());
            };
            // A prepared transaction has locks, but no session.
            let session = session.integer().unwrap_or(0);
            all.entry((high << 32 | low).to_string()).or_default().push(session);
        }
        Ok(keys.iter().filter_map(|&key| all.remove_entry(key)).collect())
    }

    fn stuck_sessions(&mut self, age: Duration) -> Answer<Vec<SessionId>> {
        let sql = "SELECT pid FROM pg_stat_activity
            WHERE application_name = 'joblock' AND state = 'active'
            AND query_start <= now() - make_interval(secs => ?)";
        let rows = self.query(sql, &[Value::Real(Some(age.as_secs_f64()))])?;
        Ok(rows.iter().filter_map(|row| row[0].integer()).collect())
    }

    fn end_session(&mut self, session: SessionId) -> Answer<()> {
        self.execute(&format!("SELECT pg_terminate_backend({session})"), &[]).map(drop)
    }

    /// Beside `joblock_runs`, which all users share. By itself it would go to the first schema on
    /// this user's path, where other users' runs would not find their period or their pause.
    fn create_table(&mut self, sql: &str, table: &str) -> Answer<()> {
        let beside = "SELECT relnamespace::regnamespace::text FROM pg_class
            WHERE oid = to_regclass('joblock_runs')";
        let sql = match self.query(beside, &[])?.pop().and_then(|row| row[0].text()) {
            Some(schema) => sql.replacen(table, &format!("{schema}.{table}"), 1),
            None => sql.into(),
        };
        self.client.script(&sql).map(drop)
    }

    /// Each read that failed would put an error in the server's log.
    fn may_read(&mut self, table: &str) -> Answer<bool> {
        let sql = format!("SELECT has_table_privilege(to_regclass('{table}'), 'SELECT')");
        Ok(self.query_row(&sql, &[])?[0].integer() == Some(1))
    }

    /// The record's own commit, which follows, takes this one to the disk.
    fn append(&mut self, table: &str, row: &[Value]) -> Answer<u64> {
        let sql = format!(
            "INSERT INTO {table} AS stored (data, name, part) VALUES (?, ?, ?)
            ON CONFLICT (name, part) DO UPDATE SET data = stored.data || excluded.data
            RETURNING octet_length(data)"
        );
        self.client.send_queries(&[(COMMIT_LATER, &[]), (&sql, row)])?;
        let length = self.client.reply()?.rows.pop().and_then(|row| row[0].integer());
        length.map(i64::unsigned_abs).ok_or_else(Fault::nonsense)
    }

    fn query(&mut self, sql: &str, values: &[Value]) -> Answer<Vec<Vec<Value>>> {
        Ok(self.client.query(sql, values)?.rows)
    }

    fn execute(&mut self, sql: &str, values: &[Value]) -> Answer<u64> {
        Ok(self.client.query(sql, values)?.matched)
    }

    /// No timeout of the server's ends the wait for a standby that is down, so this cancels it.
    /// The server then keeps the write, and warns.
    fn execute_replicated(&mut self, sql: &str, values: &[Value]) -> Answer<u64> {
        self.client.send_queries(&[(COMMIT_ON_STANDBY, &[]), (sql, values)])?;
        let is_late = !self.client.is_answered_within(2 * self.address.timing.statement)?;
        if is_late {
            let _ = login::cancel(&self.client, &self.address);
        }
        let reply = self.client.reply()?;
        if is_late && reply.has_warning { Err(Fault::Unreplicated) } else { Ok(reply.matched) }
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

//! MySQL and MariaDB: `GET_LOCK`.
//!
//! The packets and the logins are `mysql_common`'s, sent over joblock's own stream. No driver that
//! is built on it can be told which certificates to trust.

mod client;
mod login;
mod value;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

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
    kind: Kind::Mysql,
    runs_table: include_str!("../sql/mysql_runs.sql"),
    state_table: include_str!("../sql/mysql_state.sql"),
    now: "UTC_TIMESTAMP(3)",
    has_shared_locks: false,
    check_key,
    key_of,
    connect,
};

const LONGEST_KEY: usize = 64;
const KEYS_PER_QUERY: usize = 500;
/// Newer servers have more words than `ON` for `read_only`.
const HEARTBEAT: &str =
    "SELECT CONNECTION_ID(), UTC_TIMESTAMP(3), CONCAT(@@global.read_only) NOT IN ('0', 'OFF')";

fn check_key(key: &str) -> Result<String> {
    if (1..=LONGEST_KEY).contains(&key.chars().count()) && !key.contains(char::is_control) {
        return Ok(key.into());
    }
    Err(Error::invalid(format_args!(
        "the key \"{key}\" is not a lock name of 1 to {LONGEST_KEY} printable characters"
    )))
}

/// Lock names are short, blind to case in MySQL, and shared by all of a server's databases.
fn key_of(database: &str, name: &str) -> String {
    let digest = Sha256::digest([database, name].join("\0"));
    digest[..28].iter().fold("joblock:".into(), |key, byte| format!("{key}{byte:02x}"))
}

struct Mysql {
    client: Client,
    session: SessionId,
    database: String,
    is_mariadb: bool,
}

fn connect(address: &Address, traffic: &Arc<Traffic>) -> Answer<Box<dyn Server>> {
    let mut client = login::connect(address, traffic)?;
    // Not `SHOW GLOBAL`: in Percona's cluster, only a session has `wsrep_on`.
    let sql = "SHOW VARIABLES WHERE Variable_name IN ('version', 'innodb_read_only', 'wsrep_on', \
        'wsrep_provider', 'group_replication_group_name', 'group_replication_single_primary_mode')";
    let rows = client.query(sql, &[])?.rows;
    let variable = |name: &str| {
        let row = rows.iter().find(|row| row[0].text().as_deref() == Some(name));
        row.and_then(|row| row.get(1)?.text()).unwrap_or_default()
    };
    check_locks_exclude(variable)?;
    let is_mariadb = variable("version").contains("MariaDB");
    client.query(&settings(address.timing, is_mariadb), &[])?;

    let sql = format!("{HEARTBEAT}, IF(@@lower_case_table_names, LOWER(DATABASE()), DATABASE())");
    let mut row = client.query(&sql, &[])?.rows.pop().unwrap_or_default();
    let database = row.pop().and_then(|name| name.text()).ok_or_else(Fault::nonsense)?;
    Ok(Box::new(Mysql { client, session: Heartbeat::of(&row)?.session, database, is_mariadb }))
}

fn check_locks_exclude(variable: impl Fn(&str) -> String) -> Answer<()> {
    if variable("wsrep_on") == "ON" && !variable("wsrep_provider").eq_ignore_ascii_case("none") {
        return Err(Fault::broken("it is a Galera node, and nodes do not share their locks"));
    }
    if !variable("group_replication_group_name").is_empty()
        && variable("group_replication_single_primary_mode") == "OFF"
    {
        return Err(Fault::broken(
            "it is in multi-primary Group Replication, and primaries do not share their locks",
        ));
    }
    if variable("innodb_read_only") == "ON" {
        return Err(Fault::read_only());
    }
    Ok(())
}

/// There is no keepalive for one session: only `wait_timeout` frees a vanished host's lock.
fn settings(timing: Timing, is_mariadb: bool) -> String {
    let silent = Timing::whole_seconds(timing.failover_after);
    let blocked = Timing::whole_seconds(timing.statement);
    // Only a version that has its limit on statements reads the comment.
    let no_limit = if is_mariadb {
        "/*M!100101 , max_statement_time = 0 */"
    } else {
        "/*!50708 , max_execution_time = 0 */"
    };
    format!(
        "SET NAMES utf8mb4, autocommit = 1, sql_mode = 'STRICT_ALL_TABLES', \
         wait_timeout = {silent}, \
         lock_wait_timeout = {blocked}, innodb_lock_wait_timeout = {blocked} {no_limit}"
    )
}

impl Server for Mysql {
    fn socket(&mut self) -> &mut sys::Socket {
        &mut self.client.stream().socket
    }

    fn session(&self) -> SessionId {
        self.session
    }

    fn database(&self) -> &str {
        &self.database
    }

    fn heartbeat(&mut self) -> Answer<Heartbeat> {
        Heartbeat::of(&self.query_row(HEARTBEAT, &[])?)
    }

    fn lock(&mut self, key: &str, shared: bool, limit: Duration) -> Answer<bool> {
        if shared {
            return Err(Fault::Failed("MySQL has no shared locks".into()));
        }
        if !self.is_mariadb && !limit.is_zero() {
            // MySQL's GET_LOCK counts whole seconds, so the statement is cut short. However that
            // ends, the try below tells whether the lock is ours.
            let limit = limit.as_millis().max(1);
            let sql = format!("SELECT /*+ MAX_EXECUTION_TIME({limit}) */ GET_LOCK(?, 1)");
            return match self.query_row(&sql, &[key.into()]) {
                Ok(row) if row[0].integer() == Some(1) => Ok(true),
                Err(broken @ Fault::Broken(_)) => Err(broken),
                _ => self.lock(key, shared, Duration::ZERO),
            };
        }
        let limit = Value::Real(Some(limit.as_secs_f64()));
        let answer = self.query_row("SELECT GET_LOCK(?, ?)", &[key.into(), limit])?[0].integer();
        Ok(answer.ok_or_else(|| Fault::Failed("GET_LOCK was interrupted".into()))? == 1)
    }

    fn unlock(&mut self, key: &str) -> Answer<()> {
        let sql = "SELECT RELEASE_LOCK(?) AND IS_USED_LOCK(?) = CONNECTION_ID()";
        while self.query_row(sql, &[key.into(), key.into()])?[0].integer() == Some(1) {}
        Ok(())
    }

    fn holders(&mut self, keys: &[&str]) -> Answer<HashMap<String, Vec<SessionId>>> {
        let mut holders = HashMap::new();
        for keys in keys.chunks(KEYS_PER_QUERY) {
            let sql = format!("SELECT {}", vec!["IS_USED_LOCK(?)"; keys.len()].join(", "));
            let values: Vec<_> = keys.iter().map(|&key| key.into()).collect();
            for (&key, session) in keys.iter().zip(self.query_row(&sql, &values)?) {
                if let Some(session) = session.integer() {
                    holders.insert(key.into(), vec![session]);
                }
            }
        }
        Ok(holders)
    }

    /// `information_schema` has the same, but needs room on the disk to say it.
    fn stuck_sessions(&mut self, age: Duration) -> Answer<Vec<SessionId>> {
        let stuck = |row: &Vec<Value>| {
            let [id, _user, _host, _database, _command, time, _state, statement, ..] = &row[..]
            else {
                return None;
            };
            let is_old = u64::try_from(time.integer()?).ok()? >= age.as_secs().max(1);
            id.integer()
                .filter(|_| is_old && statement.text().is_some_and(|it| it.contains(" joblock_")))
        };
        Ok(self.query("SHOW PROCESSLIST", &[])?.iter().filter_map(stuck).collect())
    }

    fn end_session(&mut self, session: SessionId) -> Answer<()> {
        self.execute(&format!("KILL {session}"), &[]).map(drop)
    }

    fn create_table(&mut self, sql: &str, _table: &str) -> Answer<()> {
        self.execute(sql, &[]).map(drop)
    }

    /// A read that fails costs nothing.
    fn may_read(&mut self, _table: &str) -> Answer<bool> {
        Ok(true)
    }

    fn append(&mut self, table: &str, row: &[Value]) -> Answer<u64> {
        let sql = format!(
            "INSERT INTO {table} (data, name, part) VALUES (?, ?, ?) \
             ON DUPLICATE KEY UPDATE data = CONCAT(data, VALUES(data))"
        );
        self.execute(&sql, row)?;
        let sql = format!("SELECT LENGTH(data) FROM {table} WHERE name = ? AND part = ?");
        self.query_row(&sql, &row[1..])?[0]
            .integer()
            .map(i64::unsigned_abs)
            .ok_or_else(Fault::nonsense)
    }

    fn query(&mut self, sql: &str, values: &[Value]) -> Answer<Vec<Vec<Value>>> {
        Ok(self.client.query(sql, values)?.rows)
    }

    fn execute(&mut self, sql: &str, values: &[Value]) -> Answer<u64> {
        Ok(self.client.query(sql, values)?.matched)
    }

    /// A session has no say in that: the server's own settings decide.
    fn execute_replicated(&mut self, sql: &str, values: &[Value]) -> Answer<u64> {
        self.execute(sql, values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_keys() {
        for (database, name, key) in [
            ("shop", "backup", "joblock:ab389b6d278bff07cc5baf80c5e02f4f53038016ed0845e67ad83634"),
            ("shop", "BACKUP", "joblock:1f704fb1ba96a7d03e06f7a5219162a4747ce313794749a36e466d86"),
            ("blog", "отчет", "joblock:339c144d6258353a5fc44cfcf225f32f1851197d95d4a19179abf960"),
        ] {
            assert_eq!(key_of(database, name), key);
        }
    }

    #[test]
    fn a_node_counts_as_galera_while_it_has_a_provider() {
        for (on, provider, is_refused) in [
            ("ON", "/usr/lib/galera4/libgalera_smm.so", true),
            ("ON", "none", false),
            ("OFF", "/usr/lib/galera4/libgalera_smm.so", false),
            ("", "", false),
        ] {
            let variable = |name: &str| match name {
                "wsrep_on" => on.into(),
                "wsrep_provider" => provider.into(),
                _ => String::new(),
            };
            assert_eq!(check_locks_exclude(variable).is_err(), is_refused, "{on} {provider}");
        }
    }
}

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
use super::fault::{Answer, Fault};
use super::server::{Dialect, Heartbeat, Server, SessionId, run_each};
use super::statement::{Reply, Statement};
use super::stream::Traffic;
use super::timing::Timing;
use super::value::Value;
use crate::{Error, Result, sys};

pub const DIALECT: Dialect = Dialect {
    kind: Kind::Mysql,
    schema: include_str!("schema.sql"),
    heartbeat: HEARTBEAT,
    has_shared_locks: false,
    limit_silence: Some(limit_silence),
    check_key,
    key_of,
    unlock,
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

fn unlock(key: &str, _shared: bool) -> Statement {
    Statement::new("SELECT RELEASE_LOCK(?)", [key.into()])
}

fn limit_silence(limit: Option<Duration>) -> Statement {
    let longest = "IF(@@version_compile_os LIKE 'Win%', 2147483, 31536000)";
    let seconds = limit.map_or(longest.into(), |limit| Timing::whole_seconds(limit).to_string());
    Statement::plain(format!("SET wait_timeout = {seconds}"))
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
    let variables = "SHOW VARIABLES WHERE Variable_name IN ('version', 'innodb_read_only', \
        'wsrep_on', 'wsrep_provider', 'group_replication_group_name', \
        'group_replication_single_primary_mode')";
    let identity =
        format!("{HEARTBEAT}, IF(@@lower_case_table_names, LOWER(DATABASE()), DATABASE())");
    let statements = [variables.into(), settings(address.timing), identity].map(Statement::plain);
    let mut replies = client.batch(&statements).into_iter();
    let mut next_rows = || Answer::Ok(replies.next().ok_or_else(Fault::nonsense)??.rows);

    let rows = next_rows()?;
    let variable = |name: &str| {
        let row = rows.iter().find(|row| row[0].text().as_deref() == Some(name));
        row.and_then(|row| row.get(1)?.text()).unwrap_or_default()
    };
    check_locks_exclude(variable)?;
    let is_mariadb = variable("version").contains("MariaDB");
    next_rows()?;
    let mut row = next_rows()?.pop().unwrap_or_default();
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
fn settings(timing: Timing) -> String {
    let silent = Timing::whole_seconds(timing.failover_after);
    let blocked = Timing::whole_seconds(timing.statement);
    // Each server reads only its own comment, and only in a version that has that limit.
    let no_limit = "/*M!100101 , max_statement_time = 0 */ /*!50708 , max_execution_time = 0 */";
    format!(
        "SET NAMES utf8mb4, autocommit = 1, sql_mode = 'STRICT_ALL_TABLES', \
         wait_timeout = {silent}, \
         lock_wait_timeout = {blocked}, innodb_lock_wait_timeout = {blocked} {no_limit}"
    )
}

impl Server for Mysql {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn socket(&mut self) -> &mut sys::Socket {
        &mut self.client.stream().socket
    }

    fn session(&self) -> SessionId {
        self.session
    }

    fn database(&self) -> &str {
        &self.database
    }

    fn lock(&mut self, key: &str, shared: bool, limit: Duration) -> Answer<bool> {
        if shared {
            return Err(Fault::Failed("MySQL has no shared locks".into()));
        }
        // MySQL's GET_LOCK counts whole seconds, so there a wait is cut short by failing.
        let is_cut_short = !self.is_mariadb && !limit.is_zero();
        let get_lock = if is_cut_short {
            let limit = limit.as_millis().max(1);
            let sql = format!("SELECT /*+ MAX_EXECUTION_TIME({limit}) */ GET_LOCK(?, 1)");
            Statement::new(sql, [key.into()])
        } else {
            let limit = Value::Real(Some(limit.as_secs_f64()));
            Statement::new("SELECT GET_LOCK(?, ?)", [key.into(), limit])
        };
        let who_has_it = Statement::new("SELECT IS_USED_LOCK(?)", [key.into()]);
        let mut answers = run_each(self, &[get_lock, who_has_it])?.into_iter().map(integer_in);
        let (Some(granted), Some(holder)) = (answers.next(), answers.next()) else {
            return Err(Fault::nonsense());
        };
        match granted {
            _ if holder? == Some(self.session) => Ok(true),
            Ok(Some(1)) => Err(Fault::granted_elsewhere()),
            Ok(None) if !is_cut_short => Err(Fault::Failed("GET_LOCK was interrupted".into())),
            Err(fault) if !is_cut_short => Err(fault),
            _ => Ok(false),
        }
    }

    fn holders(&mut self, keys: &[String]) -> Answer<HashMap<String, Vec<SessionId>>> {
        let mut holders = HashMap::new();
        for keys in keys.chunks(KEYS_PER_QUERY) {
            let sql = format!("SELECT {}", vec!["IS_USED_LOCK(?)"; keys.len()].join(", "));
            let select = Statement::new(sql, keys.iter().map(|key| key.as_str().into()));
            let sessions = self.run(select)?.rows.pop().ok_or_else(Fault::nonsense)?;
            for (key, session) in keys.iter().zip(sessions) {
                if let Some(session) = session.integer() {
                    holders.insert(key.clone(), vec![session]);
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
        Ok(self.run(Statement::plain("SHOW PROCESSLIST"))?.rows.iter().filter_map(stuck).collect())
    }

    fn end_session(&mut self, session: SessionId) -> Answer<()> {
        self.run(Statement::plain(format!("KILL {session}"))).map(drop)
    }

    fn define(&mut self, sql: &str) -> Answer<()> {
        self.run(Statement::plain(sql)).map(drop)
    }

    fn leave_open(&mut self) {
        self.client.says_goodbye = false;
    }

    /// Whether a write survives a failover is up to the server's own settings.
    fn batch(&mut self, statements: &[Statement]) -> Vec<Answer<Reply>> {
        self.client.batch(statements)
    }
}

fn integer_in(reply: Answer<Reply>) -> Answer<Option<i64>> {
    Ok(reply?.rows.first().and_then(|row| row.first()?.integer()))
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

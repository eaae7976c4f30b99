//! MySQL and MariaDB: `GET_LOCK`.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use mysql::consts::CapabilityFlags;
use mysql::prelude::Queryable;
use mysql::{Conn, DriverError, OptsBuilder, SslOpts};
use sha2::{Digest, Sha256};

use super::address::Address;
use super::server::{
    Answer, CONNECT_TIME, Dialect, Fault, Heartbeat, SERVER_PATIENCE, STATEMENT_TIME, Server,
    SessionId, Value,
};
use crate::{Error, Result, sys};

pub const DIALECT: Dialect =
    Dialect { name: "mysql", has_shared_locks: false, port: 3306, check_key, key_of, connect };

const LONGEST_KEY: usize = 64;
const KEYS_PER_QUERY: usize = 500;
const DUPLICATE_ENTRY: u16 = 1062;
const NO_SUCH_TABLE: u16 = 1146;
const BINARY_CHARACTER_SET: u16 = 63;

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
    socket: sys::Socket,
    connection: Conn,
    is_mariadb: bool,
}

fn connect(address: &Address) -> Answer<Box<dyn Server>> {
    // The driver reads the file too, but would not say what is wrong with it.
    address.authorities()?;
    let tls = SslOpts::default().with_root_cert_path(address.ca_file.clone());
    let options = OptsBuilder::new()
        .ip_or_hostname(Some(&address.host))
        .tcp_port(address.port)
        .socket(address.socket.as_ref())
        .prefer_socket(false)
        .user(address.user.as_ref())
        .pass(address.password.as_ref())
        .db_name(Some(&address.database))
        .ssl_opts(address.tls.then_some(tls))
        .additional_capabilities(CapabilityFlags::CLIENT_FOUND_ROWS)
        .tcp_connect_timeout(Some(CONNECT_TIME))
        .read_timeout(Some(SERVER_PATIENCE))
        .write_timeout(Some(SERVER_PATIENCE));
    let connection = reach(&options, address)?;
    let socket = sys::Socket::of(&connection).map_err(Fault::broken)?;
    let mut server = Mysql { socket, connection, is_mariadb: false };
    server.set_up()?;
    Ok(Box::new(server))
}

/// The driver tries only the first of a name's addresses, as `::1` for `localhost`, unless it is
/// bound to a local one. Then it tries all of that family.
fn reach(options: &OptsBuilder, address: &Address) -> mysql::Result<Conn> {
    let is_unreached = |attempt: &mysql::Result<Conn>| {
        use DriverError::{ConnectTimeout, CouldNotConnect};
        matches!(attempt, Err(mysql::Error::DriverError(ConnectTimeout | CouldNotConnect(_))))
    };
    let first = Conn::new(options.clone());
    if !is_unreached(&first) || address.socket.is_some() || address.host.parse::<IpAddr>().is_ok() {
        return first;
    }
    [IpAddr::from(Ipv4Addr::UNSPECIFIED), Ipv6Addr::UNSPECIFIED.into()]
        .into_iter()
        .map(|family| Conn::new(options.clone().bind_address(Some((family, 0)))))
        .find(|attempt| !is_unreached(attempt))
        .unwrap_or(first)
}

impl Mysql {
    fn set_up(&mut self) -> Answer<()> {
        let variables: Vec<(String, String)> = self.connection.query(
            "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'innodb_read_only', \
             'wsrep_on', 'group_replication_group_name', 'group_replication_single_primary_mode')",
        )?;
        let variable =
            |name| variables.iter().find(|(found, _)| found == name).map_or("", |(_, value)| value);
        if variable("wsrep_on") == "ON" {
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
        self.is_mariadb = variable("version").contains("MariaDB");
        // There is no keepalive for one session: only `wait_timeout` frees a vanished host's lock.
        let (silent, blocked) = (SERVER_PATIENCE.as_secs(), STATEMENT_TIME.as_secs());
        Ok(self.connection.query_drop(format!(
            "SET NAMES utf8mb4, autocommit = 1, sql_mode = 'STRICT_ALL_TABLES', \
             wait_timeout = {silent}, \
             lock_wait_timeout = {blocked}, innodb_lock_wait_timeout = {blocked}"
        ))?)
    }
}

impl Server for Mysql {
    fn socket(&mut self) -> &mut sys::Socket {
        &mut self.socket
    }

    fn database(&mut self) -> Answer<String> {
        let sql = "SELECT IF(@@lower_case_table_names, LOWER(DATABASE()), DATABASE())";
        self.query_row(sql, &[])?[0].text().ok_or_else(Fault::nonsense)
    }

    fn heartbeat(&mut self) -> Answer<Heartbeat> {
        let sql = "SELECT CONNECTION_ID(), UTC_TIMESTAMP(3), \
                   CONCAT(@@global.read_only) NOT IN ('0', 'OFF')";
        Heartbeat::of(&self.query_row(sql, &[])?)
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
            match self.query_row(&sql, &[key.into()]) {
                Ok(row) if row[0].integer() == Some(1) => return Ok(true),
                Err(broken @ Fault::Broken(_)) => return Err(broken),
                _ => return self.lock(key, shared, Duration::ZERO),
            }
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
            let sessions = keys.iter().zip(self.query_row(&sql, &values)?);
            holders
                .extend(sessions.filter_map(|(&key, it)| Some((key.into(), vec![it.integer()?]))));
        }
        Ok(holders)
    }

    fn query(&mut self, sql: &str, values: &[Value]) -> Answer<Vec<Vec<Value>>> {
        let rows: Vec<mysql::Row> = self.connection.exec(sql, parameters(values))?;
        Ok(rows.into_iter().map(columns).collect())
    }

    fn execute(&mut self, sql: &str, values: &[Value]) -> Answer<u64> {
        self.connection.exec_drop(sql, parameters(values))?;
        Ok(self.connection.affected_rows())
    }
}

/// Times are stored in UTC.
fn parameters(values: &[Value]) -> Vec<mysql::Value> {
    let parameter = |value: &Value| match value {
        Value::Integer(integer) => (*integer).into(),
        Value::Real(real) => (*real).into(),
        Value::Text(text) => text.clone().into(),
        Value::Bytes(bytes) => bytes.clone().into(),
        Value::Time(time) => time.map(|time| time.strftime("%F %T%.3f").to_string()).into(),
    };
    values.iter().map(parameter).collect()
}

fn columns(row: mysql::Row) -> Vec<Value> {
    let kinds = row.columns();
    row.unwrap().into_iter().zip(&*kinds).map(|(value, kind)| column(value, kind)).collect()
}

fn column(value: mysql::Value, kind: &mysql::Column) -> Value {
    match value {
        mysql::Value::Bytes(bytes) if kind.character_set() == BINARY_CHARACTER_SET => {
            Value::Bytes(Some(bytes))
        }
        mysql::Value::Int(integer) => Value::Integer(Some(integer)),
        mysql::Value::UInt(integer) => Value::Integer(integer.try_into().ok()),
        mysql::Value::Double(real) => Value::Real(Some(real)),
        mysql::Value::Bytes(text) => Value::Text(Some(String::from_utf8_lossy(&text).into())),
        mysql::Value::Date(year, month, day, hour, minute, second, micros) => {
            let [month, day, hour, minute, second] =
                [month, day, hour, minute, second].map(u8::cast_signed);
            let nanos = micros.cast_signed().saturating_mul(1000);
            let time = DateTime::new(year.cast_signed(), month, day, hour, minute, second, nanos);
            Value::Time(time.and_then(|time| Offset::UTC.to_timestamp(time)).ok())
        }
        _ => Value::Text(None),
    }
}

/// The driver's own messages are wrapped in the names of its types.
impl From<mysql::Error> for Fault {
    fn from(error: mysql::Error) -> Self {
        match error {
            mysql::Error::MySqlError(error) if error.code == NO_SUCH_TABLE => Self::NoTable,
            mysql::Error::MySqlError(error) if error.code == DUPLICATE_ENTRY => Self::Duplicate,
            mysql::Error::MySqlError(error) => Self::Failed(error.message),
            mysql::Error::DriverError(DriverError::CouldNotConnect(Some((_, cause, _)))) => {
                Self::broken(cause)
            }
            mysql::Error::DriverError(cause) => Self::broken(cause),
            mysql::Error::IoError(cause) => cause.into(),
            mysql::Error::CodecError(cause) => Self::broken(cause),
            mysql::Error::TlsError(cause) => Self::broken(cause),
            other => Self::broken(other),
        }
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
}

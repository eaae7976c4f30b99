//! PostgreSQL: a session's advisory lock.
//!
//! This uses the driver inside the `postgres` crate, whose blocking wrapper hides the socket.

use std::collections::HashMap;
use std::error::Error as _;
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rustls::{ClientConfig, RootCertStore};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::{self, Runtime};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Row, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Address;
use super::server::{
    Answer, CONNECT_TIME, Dialect, Fault, Heartbeat, SERVER_PATIENCE, STATEMENT_TIME, Server,
    SessionId, Value,
};
use crate::{Error, Result, sys};

pub const DIALECT: Dialect =
    Dialect { name: "postgres", has_shared_locks: true, port: 5432, check_key, key_of, connect };

/// How long a second connection is given to get a session out of a pool.
const POOL_TIME: Duration = Duration::from_secs(1);
const POOL_ROUNDS: u32 = 5;
const GOODBYE_TIME: Duration = Duration::from_millis(100);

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

fn connect(address: &Address) -> Answer<Box<dyn Server>> {
    let mut server = Postgres::open(address)?;
    // Before any setting, which would stay behind in a session that others go on to use.
    if server.is_pooled()?
        && (server.has_locks()? || server.shares_sessions(&Postgres::open(address)?)?)
    {
        return Err(Fault::broken(
            "a pooler shares each session, and so each lock, among its clients: \
             connect directly, or use PgBouncer's pool_mode = session",
        ));
    }
    server.set_up()?;
    Ok(Box::new(server))
}

/// The fields are in the order of a clean goodbye.
struct Postgres {
    socket: sys::Socket,
    client: Client,
    driver: Driver,
    /// Each lock that the session was granted: its key, and the suffix for its mode.
    grants: Vec<(i64, &'static str)>,
}

/// Moves the client's bytes, but only while it is [running](Self::run) a request.
struct Driver {
    runtime: Runtime,
    connection: Option<JoinHandle<std::result::Result<(), tokio_postgres::Error>>>,
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

impl Postgres {
    fn open(address: &Address) -> Answer<Self> {
        let mut config = Config::new();
        config.dbname(&address.database).application_name("joblock");
        config.ssl_mode(if address.tls { SslMode::Require } else { SslMode::Disable });
        if let Some(user) = &address.user {
            config.user(user);
        }
        if let Some(password) = &address.password {
            config.password(password);
        }
        let Ok(tls) =
            MakeTlsConnect::<Box<dyn Stream>>::make_tls_connect(&mut tls(address)?, &address.host);
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let mut driver = Driver { runtime: runtime.map_err(Fault::broken)?, connection: None };
        let (socket, stream) = driver.runtime.block_on(async { reach(address) })?;
        let (client, connection) = driver.run(SERVER_PATIENCE, config.connect_raw(stream, tls))?;
        driver.connection = Some(driver.runtime.spawn(connection));
        Ok(Self { socket, client, driver, grants: Vec::new() })
    }

    /// A pooler does not pass our `application_name` on as we sent it, but sets it afterwards.
    fn is_pooled(&mut self) -> Answer<bool> {
        let sql = "SELECT source FROM pg_settings WHERE name = 'application_name'";
        Ok(self.query_row(sql, &[])? != ["client".into()])
    }

    /// A session is granted any lock that it has, even one that another client took through it.
    fn has_locks(&mut self) -> Answer<bool> {
        let sql =
            "SELECT 1::bigint FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";
        Ok(!self.query(sql, &[])?.is_empty())
    }

    /// A pool that lends a session for one transaction lends either the next one in turn, which
    /// changes ours, or the one that it last got back, which gives ours to the `twin`.
    fn shares_sessions(&self, twin: &Self) -> Answer<bool> {
        const SQL: &str = "SELECT pg_backend_pid()";
        let session = || -> Answer<i32> {
            Ok(self
                .driver
                .run(SERVER_PATIENCE, self.client.query_typed_one(SQL, &[]))?
                .try_get(0)?)
        };
        let ours = session()?;
        for _ in 0..POOL_ROUNDS {
            let mut request = pin!(twin.client.query_typed_one(SQL, &[]));
            let moved = session()? != ours;
            let early = twin.driver.within(POOL_TIME, &mut request);
            if moved || session()? != ours {
                return Ok(true);
            }
            // The twin was ahead of us in any queue. If it still has no answer, we were not in one.
            match early.or_else(|| twin.driver.within(GOODBYE_TIME, request)) {
                Some(Ok(theirs)) if theirs.try_get::<_, i32>(0)? == ours => return Ok(true),
                Some(Ok(_)) => {}
                _ => break,
            }
        }
        Ok(false)
    }

    /// Keepalives free the lock of a vanished host. A stopped process keeps it, as its kernel
    /// answers them. A local commit keeps a run number from being given again after a crash, and
    /// the lock from being held up by a standby that is down. Older servers lack some settings.
    fn set_up(&mut self) -> Answer<()> {
        let (silent, blocked) = (SERVER_PATIENCE.as_secs(), STATEMENT_TIME.as_secs());
        let sql = format!(
            "SELECT set_config(name, value, false) FROM (VALUES
                ('tcp_keepalives_idle', '{third}'), ('tcp_keepalives_interval', '{third}'),
                ('tcp_keepalives_count', '2'), ('tcp_user_timeout', '{silent}s'),
                ('idle_session_timeout', '0'), ('statement_timeout', '{blocked}s'),
                ('default_transaction_isolation', 'read committed'), ('synchronous_commit', 'local')
            ) AS settings (name, value) WHERE current_setting(name, true) IS NOT NULL",
            third = silent / 3
        );
        self.execute(&sql, &[]).map(drop)
    }
}

impl Server for Postgres {
    fn socket(&mut self) -> &mut sys::Socket {
        &mut self.socket
    }

    fn database(&mut self) -> Answer<String> {
        self.query_row("SELECT current_database()", &[])?[0].text().ok_or_else(Fault::nonsense)
    }

    fn heartbeat(&mut self) -> Answer<Heartbeat> {
        let sql = "SELECT pg_backend_pid()::bigint, date_trunc('milliseconds', clock_timestamp()), \
                   pg_is_in_recovery()::int::bigint";
        Heartbeat::of(&self.query_row(sql, &[])?)
    }

    fn lock(&mut self, key: &str, shared: bool, limit: Duration) -> Answer<bool> {
        let key: i64 = key.parse().map_err(|_| Fault::nonsense())?;
        let mode = if shared { "_shared" } else { "" };
        let mut sql = format!("SELECT pg_try_advisory_lock{mode}({key})");
        if !limit.is_zero() {
            // The wait is for the transaction's lock, so the session's is granted once however the
            // wait ends. A timeout that was not caught would put an error in the server's log.
            let limit = limit.as_millis().max(1);
            sql = format!(
                "DO $$ BEGIN
                    SET LOCAL lock_timeout = {limit};
                    PERFORM pg_advisory_xact_lock{mode}({key});
                EXCEPTION WHEN lock_not_available THEN END $$; {sql}"
            );
        }
        let messages = self.driver.run(SERVER_PATIENCE, self.client.simple_query(&sql))?;
        let won = messages.iter().any(
            |message| matches!(message, SimpleQueryMessage::Row(row) if row.get(0) == Some("t")),
        );
        if won {
            self.grants.push((key, mode));
        }
        Ok(won)
    }

    fn unlock(&mut self, key: &str) -> Answer<()> {
        let key: i64 = key.parse().map_err(|_| Fault::nonsense())?;
        while let Some(index) = self.grants.iter().position(|grant| grant.0 == key) {
            let mode = self.grants[index].1;
            self.execute(&format!("SELECT pg_advisory_unlock{mode}({key})"), &[])?;
            self.grants.remove(index);
        }
        Ok(())
    }

    fn holders(&mut self, keys: &[&str]) -> Answer<HashMap<String, Vec<SessionId>>> {
        let sql = "SELECT (classid::bigint << 32 | objid::bigint)::text, coalesce(pid, 0)::bigint
            FROM pg_locks JOIN pg_database ON pg_database.oid = database
            WHERE locktype = 'advisory' AND objsubid = 1 AND granted AND datname = current_database()";
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for row in self.query(sql, &[])? {
            let (key, session) = row[0].text().zip(row[1].integer()).ok_or_else(Fault::nonsense)?;
            all.entry(key).or_default().push(session);
        }
        Ok(keys.iter().filter_map(|&key| all.remove_entry(key)).collect())
    }

    fn query(&mut self, sql: &str, values: &[Value]) -> Answer<Vec<Vec<Value>>> {
        let (sql, values) = bind(sql, values);
        let rows = self.driver.run(SERVER_PATIENCE, self.client.query_typed(&sql, &values))?;
        rows.iter().map(|row| (0..row.len()).map(|index| column(row, index)).collect()).collect()
    }

    fn execute(&mut self, sql: &str, values: &[Value]) -> Answer<u64> {
        let (sql, values) = bind(sql, values);
        self.driver.run(SERVER_PATIENCE, self.client.execute_typed(&sql, &values))
    }
}

impl Driver {
    fn run<T, E>(
        &self,
        limit: Duration,
        request: impl Future<Output = std::result::Result<T, E>>,
    ) -> Answer<T>
    where
        Fault: From<E>,
    {
        Ok(self
            .within(limit, request)
            .ok_or_else(|| Fault::broken("the server did not answer"))??)
    }

    fn within<T>(&self, limit: Duration, request: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async { timeout(limit, request).await }).ok()
    }
}

/// With the client gone, the connection says goodbye and ends.
impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.within(GOODBYE_TIME, connection);
        }
    }
}

fn reach(address: &Address) -> io::Result<(sys::Socket, Box<dyn Stream>)> {
    #[cfg(unix)]
    if let Some(socket) = &address.socket {
        // PostgreSQL's own tools name the socket's directory.
        let mut path = std::path::PathBuf::from(socket);
        if path.is_dir() {
            path.push(format!(".s.PGSQL.{}", address.port));
        }
        let stream = std::os::unix::net::UnixStream::connect(path)?;
        stream.set_nonblocking(true)?;
        return Ok((
            sys::Socket::of(&stream)?,
            Box::new(tokio::net::UnixStream::from_std(stream)?),
        ));
    }
    if address.socket.is_some() {
        return Err(io::Error::other("this system has no Unix sockets"));
    }
    let mut reached = Err(io::Error::other("the host has no address"));
    for host in (&*address.host, address.port).to_socket_addrs()? {
        reached = reached.or_else(|_| TcpStream::connect_timeout(&host, CONNECT_TIME));
    }
    let stream = reached?;
    stream.set_nodelay(true)?;
    stream.set_nonblocking(true)?;
    Ok((sys::Socket::of(&stream)?, Box::new(tokio::net::TcpStream::from_std(stream)?)))
}

fn tls(address: &Address) -> Answer<MakeRustlsConnect> {
    let public = || RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() };
    #[allow(deprecated, reason = "it has no post-quantum key exchange, but builds everywhere")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(Fault::broken)?
        .with_root_certificates(address.authorities()?.unwrap_or_else(public))
        .with_no_client_auth();
    Ok(MakeRustlsConnect::new(config))
}

/// `sql` with `$1`, `$2`... for its question marks, and the values with their types.
fn bind<'a>(sql: &str, values: &'a [Value]) -> (String, Vec<(&'a (dyn ToSql + Sync), Type)>) {
    let number = |sql: String, index| sql.replacen('?', &format!("${index}"), 1);
    let typed = |value: &'a Value| -> (&(dyn ToSql + Sync), Type) {
        match value {
            Value::Integer(integer) => (integer, Type::INT8),
            Value::Real(real) => (real, Type::FLOAT8),
            Value::Text(text) => (text, Type::TEXT),
            Value::Bytes(bytes) => (bytes, Type::BYTEA),
            Value::Time(time) => (time, Type::TIMESTAMPTZ),
        }
    };
    ((1..=values.len()).fold(sql.into(), number), values.iter().map(typed).collect())
}

fn column(row: &Row, index: usize) -> Answer<Value> {
    let value = match *row.columns()[index].type_() {
        Type::INT8 => row.try_get(index).map(Value::Integer),
        Type::FLOAT8 => row.try_get(index).map(Value::Real),
        Type::BYTEA => row.try_get(index).map(Value::Bytes),
        Type::TIMESTAMPTZ => row.try_get(index).map(Value::Time),
        _ => row.try_get(index).map(Value::Text),
    };
    let name = row.columns()[index].name();
    value.map_err(|_| Fault::Failed(format!("the column {name} has an unexpected type or value")))
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        match (error.as_db_error(), error.source()) {
            (Some(error), _) if *error.code() == SqlState::UNDEFINED_TABLE => Self::NoTable,
            (Some(error), _) if *error.code() == SqlState::UNIQUE_VIOLATION => Self::Duplicate,
            (Some(error), _) if error.parsed_severity() == Some(Severity::Error) => {
                Self::Failed(error.message().into())
            }
            (Some(error), _) => Self::broken(error.message()),
            (None, Some(cause)) => Self::broken(format_args!("{error}: {cause}")),
            (None, None) => Self::broken(error),
        }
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

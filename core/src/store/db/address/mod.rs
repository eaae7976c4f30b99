//! A store URL: which server, as whom, and how.

mod libpq;
mod lookup;
mod options;
mod parse;
#[cfg(feature = "postgres")]
mod password_file;

use std::fmt;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

pub use self::parse::parse;
#[cfg(any(test, fuzzing))]
pub use self::parse::parse_alone;
use crate::store::db::timing::Timing;
use crate::store::db::tls;

const SEVERAL_HOSTS: &str = "lists several hosts, which do not share their locks: name the primary";
const LOGINS: [&str; 7] = ["password", "md5", "scram-sha-256", "none", "gss", "sspi", "oauth"];

#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "a build may have only one of them")]
pub enum Kind {
    Mysql,
    Postgres,
}

impl Kind {
    pub fn scheme(self) -> &'static str {
        match self {
            Self::Mysql => "mysql",
            Self::Postgres => "postgres",
        }
    }

    fn port(self) -> u16 {
        match self {
            Self::Mysql => 3306,
            Self::Postgres => 5432,
        }
    }
}

/// Not `Debug`, and displayed without its password.
#[derive(Clone)]
pub struct Address {
    scheme: String,
    kind: Kind,
    pub user: Option<String>,
    pub password: Option<String>,
    /// For PostgreSQL: where to look if there is no password.
    password_file: Option<PathBuf>,
    pub host: String,
    pub port: u16,
    /// A Unix socket, to be used in place of the host.
    pub socket: Option<String>,
    pub database: String,
    pub timing: Timing,
    pub tls: tls::Settings,
    /// For PostgreSQL: where the tables are. The locks are the whole database's.
    pub schemas: Vec<String>,
    /// For PostgreSQL: libpq's `options`, which the server reads at the login.
    pub server_options: Option<String>,
    pub channel_binding: ChannelBinding,
    /// For PostgreSQL: the ways in which the server may ask for a login, by libpq's names.
    pub logins: Vec<&'static str>,
}

/// Whether PostgreSQL's login also proves that nobody stands between the two ends of TLS.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ChannelBinding {
    Disable,
    Prefer,
    Require,
}

impl Address {
    fn set_host(&mut self, host: String) -> Result<(), String> {
        if host.starts_with('/') {
            self.socket = Some(host);
        } else if host.contains(',') {
            return Err(SEVERAL_HOSTS.into());
        } else {
            self.host = host.trim_matches(['[', ']']).into();
        }
        Ok(())
    }

    /// The same for every URL that names this database by this route, whoever its user.
    pub fn identity(&self) -> String {
        let host = self.socket.as_ref().unwrap_or(&self.host).to_ascii_lowercase();
        format!("{host}:{}/{}", self.port, self.database)
    }

    /// As with each server's own client, the process's user stands in for the URL's.
    pub fn user_to_log_in(&self) -> io::Result<String> {
        let user = self.user.clone().or_else(lookup::user);
        user.ok_or_else(|| io::Error::other("this process has no user name: put one in the URL"))
    }

    pub fn look_up_host(&self) -> io::Result<Vec<SocketAddr>> {
        lookup::addresses(&self.host, self.port)
    }

    /// PostgreSQL's own tools name the socket's directory.
    pub fn socket_path(&self) -> Option<PathBuf> {
        let mut path = PathBuf::from(self.socket.as_ref()?);
        if self.kind == Kind::Postgres && path.is_dir() {
            path.push(format!(".s.PGSQL.{}", self.port));
        }
        Some(path)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { scheme, host, port, database, .. } = self;
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        write!(formatter, "{scheme}://{user}{host}:{port}/{database}")?;
        if let Some(socket) = &self.socket {
            write!(formatter, "?socket={socket}")?;
        }
        Ok(())
    }
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    let decoded = decoded.map_err(|_| "has a % escape that is not UTF-8: write % itself as %25")?;
    if decoded.contains('\0') {
        return Err("has %00 in it: write % itself as %25".into());
    }
    Ok(decoded.into())
}

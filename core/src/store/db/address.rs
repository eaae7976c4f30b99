//! A store URL: which server, as whom, and how.

mod options;

use std::fmt;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::Url;

use super::server::{Dialect, Timing, tls};

const ESCAPING: &str = "in a password, write / as %2F, ? as %3F and # as %23";
const SEVERAL_HOSTS: &str = "lists several hosts, which do not share their locks: name the primary";

/// Not `Debug`, and displayed without its password.
#[derive(Clone)]
pub struct Address {
    scheme: String,
    is_postgres: bool,
    pub user: Option<String>,
    pub password: Option<String>,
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
}

/// Whether PostgreSQL's login also proves that nobody stands between the two ends of TLS.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ChannelBinding {
    Disable,
    Prefer,
    Require,
}

impl Address {
    /// The error completes "the store URL ...". It quotes nothing that may be part of a password.
    pub fn parse(url: &str, dialect: &Dialect) -> Result<Self, String> {
        let is_postgres = dialect.name == "postgres";
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (place, options) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let after_login = place.rsplit('@').next().unwrap_or_default();
        if after_login.split_once('/').is_some_and(|(hosts, _)| hosts.contains(',')) {
            return Err(SEVERAL_HOSTS.into());
        }
        // `user@/database?host=/run/postgresql` is usual, but no URL has a user without a host.
        let url = Url::parse(&format!("db://{}{options}", place.replacen("@/", "@localhost/", 1)))
            .map_err(|cause| format!("is malformed ({cause}): {ESCAPING}"))?;
        if url.fragment().is_some() || url.path().contains('@') {
            return Err(format!("is malformed: {ESCAPING}"));
        }
        let mut address = Self {
            scheme: scheme.to_ascii_lowercase(),
            is_postgres,
            user: Some(decode(url.username())?).filter(|user| !user.is_empty()),
            password: url.password().map(decode).transpose()?,
            host: "localhost".into(),
            port: url.port().unwrap_or(dialect.port),
            socket: None,
            database: decode(url.path().trim_matches('/'))?,
            timing: Timing::new(Timing::DEFAULT),
            tls: tls::Settings { keeps_public_authorities: !is_postgres, ..Default::default() },
            schemas: Vec::new(),
            server_options: None,
            channel_binding: ChannelBinding::Prefer,
        };
        if let Some(host) = url.host_str() {
            address.set_host(decode(host)?)?;
        }
        options::apply(url.query().unwrap_or_default(), &mut address)?;
        if address.to_string().to_ascii_lowercase().contains("password=") {
            return Err("is malformed: options start with ? and are joined by &".into());
        }
        if address.database.is_empty() {
            return Err(format!(
                "names no database: write {}://USER@HOST/DATABASE",
                address.scheme
            ));
        }
        Ok(address)
    }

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

    /// PostgreSQL's own tools name the socket's directory.
    pub fn socket_path(&self) -> Option<PathBuf> {
        let mut path = PathBuf::from(self.socket.as_ref()?);
        if self.is_postgres && path.is_dir() {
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

#[cfg(all(test, feature = "mysql", feature = "postgres"))]
mod tests {
    use super::super::mysql;
    use super::*;

    const DIALECT: Dialect = Dialect { port: 99, ..mysql::DIALECT };

    fn parsed(url: &str) -> Address {
        Address::parse(url, &DIALECT).unwrap()
    }

    #[test]
    fn the_usual_spellings_are_read() {
        for (url, shown) in [
            ("mysql://app:pw@db/shop", "mysql://app@db:99/shop"),
            ("MySQL://app@[::1]:7/my%20shop/?", "mysql://app@[::1]:7/my shop"),
            ("postgres:///shop?user=app&host=db&port=7", "postgres://app@db:7/shop"),
            ("postgres://app@/shop?host=/run", "postgres://app@localhost:99/shop?socket=/run"),
            ("postgres://%2Frun/shop", "postgres://localhost:99/shop?socket=/run"),
            ("mysql://db/shop?unix_socket=/a+b", "mysql://db:99/shop?socket=/a+b"),
        ] {
            assert_eq!(parsed(url).to_string(), shown);
        }
    }

    #[test]
    fn a_password_arrives_as_it_was_meant() {
        for (url, password) in [
            ("mysql://app:a%2F%3F%23%25%40b@db/shop", "a/?#%@b"),
            ("mysql://app:p@ss:w+rd ü 100%@db/shop", "p@ss:w+rd ü 100%"),
            ("postgres://db/shop?password=a+b%26c=", "a+b&c="),
            ("postgres://db/shop?charset=utf8&password=a@/b", "a@/b"),
        ] {
            assert_eq!(parsed(url).password.unwrap(), password);
        }
    }

    #[test]
    fn a_refusal_names_the_cause_and_no_part_of_the_password() {
        for (url, cause) in [
            ("mysql://app:SECRET/x@db/shop", "%2F"),
            ("mysql://app:12/SECRET@db/shop", "%2F"),
            ("mysql://app:12#SECRET@db/shop", "%23"),
            ("mysql://app:12/x?SECRET=y@db/shop", "unknown option"),
            ("mysql://db/shop?password=x&SECRET", "unknown option"),
            ("mysql://db/shop;user=app;password=SECRET", "joined by &"),
            ("mysql://db/shop?user=app?password=SECRET", "joined by &"),
            ("mysql://app:SECRET%ff@db/shop", "%25"),
            ("postgres://app:SECRET@a:1,b:2/shop", "several hosts"),
            ("postgres://app:SECRET@/shop?host=a,b", "several hosts"),
            ("mysql://app:SECRET@db", "no database"),
            ("mysql://app:SECRET@db/shop?sslmode=maybe", "verify-full"),
            ("mysql://app:SECRET@db/shop?shard=3", "\"shard\""),
        ] {
            let problem = Address::parse(url, &DIALECT).err().unwrap();
            assert!(problem.contains(cause) && !problem.contains("SECRET"), "{url}: {problem}");
        }
    }
}

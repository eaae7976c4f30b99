//! A store URL: which server, as whom, and whether over TLS.

use std::fmt;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::Url;

use super::server::{Answer, Fault};

const ESCAPING: &str = "in a password, write / as %2F, ? as %3F and # as %23";

/// Not `Debug`, and displayed without its password.
#[derive(Clone)]
pub struct Address {
    scheme: String,
    pub user: Option<String>,
    pub password: Option<String>,
    pub host: String,
    pub port: u16,
    /// A Unix socket, to be used in place of the host.
    pub socket: Option<String>,
    pub database: String,
    /// Whether to use TLS, which always verifies the server's certificate and name.
    pub tls: bool,
    pub ca_file: Option<PathBuf>,
}

impl Address {
    /// The error completes "the store URL ...". It quotes nothing that may be part of a password.
    pub fn parse(url: &str, default_port: u16) -> Result<Self, String> {
        // `user@/database?host=/run/postgresql` is usual, but no URL has a user without a host.
        let (place, options) = url.split_at(url.find('?').unwrap_or(url.len()));
        let url = Url::parse(&(place.replacen("@/", "@localhost/", 1) + options))
            .map_err(|cause| format!("is malformed ({cause}): {ESCAPING}"))?;
        if url.fragment().is_some() || url.path().contains('@') {
            return Err(format!("is malformed: {ESCAPING}"));
        }
        let mut address = Self {
            scheme: url.scheme().into(),
            user: Some(decode(url.username())?).filter(|user| !user.is_empty()),
            password: url.password().map(decode).transpose()?,
            host: "localhost".into(),
            port: url.port().unwrap_or(default_port),
            socket: None,
            database: decode(url.path().trim_matches('/'))?,
            tls: false,
            ca_file: None,
        };
        if address.database.is_empty() {
            return Err(format!("names no database: write {}://USER@HOST/DATABASE", url.scheme()));
        }
        if let Some(host) = url.host_str() {
            address.set_host(decode(host)?);
        }
        let mut tls = None;
        for option in url.query().unwrap_or_default().split('&').filter(|text| !text.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = decode(value)?;
            match &*plain(name) {
                "user" => address.user = Some(value),
                "password" => address.password = Some(value),
                "host" => address.set_host(value),
                "port" => address.port = value.parse().map_err(|_| "has an invalid port")?,
                "socket" | "unixsocket" => address.socket = Some(value),
                "sslmode" => tls = Some(wants_tls(&value)?),
                "sslrootcert" | "sslca" => address.ca_file = Some(value.into()),
                // Frameworks put these in a URL that joblock may be given too. They change nothing.
                "charset" | "serverversion" | "applicationname" | "connecttimeout" => {}
                _ => return Err(unknown_option(name, option)),
            }
        }
        if address.to_string().to_ascii_lowercase().contains("password=") {
            return Err("is malformed: options start with ? and are joined by &".into());
        }
        address.tls = tls.unwrap_or(address.ca_file.is_some()) && address.socket.is_none();
        Ok(address)
    }

    fn set_host(&mut self, host: String) {
        if host.starts_with('/') {
            self.socket = Some(host);
        } else {
            self.host = host.trim_matches(['[', ']']).into();
        }
    }

    /// The authorities in the CA file, if there is one and it is needed.
    pub fn authorities(&self) -> Answer<Option<RootCertStore>> {
        let Some(file) = self.ca_file.as_ref().filter(|_| self.tls) else { return Ok(None) };
        let unusable = |cause: &dyn fmt::Display| {
            Fault::broken(format_args!("cannot read the CA file {}: {cause}", file.display()))
        };
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(file).map_err(|cause| unusable(&cause))? {
            let certificate = certificate.map_err(|cause| unusable(&cause))?;
            roots.add(certificate).map_err(|cause| unusable(&cause))?;
        }
        if roots.is_empty() { Err(unusable(&"it has no PEM certificate")) } else { Ok(Some(roots)) }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { scheme, host, port, database, .. } = self;
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        write!(formatter, "{scheme}://{user}{host}:{port}/{database}")?;
        self.socket.iter().try_for_each(|socket| write!(formatter, "?socket={socket}"))
    }
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| "has a % escape that is not UTF-8: write % itself as %25")?.into())
}

/// Each client has its own spelling: `sslmode`, `ssl-mode`, `ssl_mode`, `sslMode`.
fn plain(word: &str) -> String {
    word.replace(['-', '_'], "").to_ascii_lowercase()
}

fn wants_tls(mode: &str) -> Result<bool, String> {
    match &*plain(mode) {
        "disable" | "disabled" => Ok(false),
        "require" | "required" | "verifyca" | "verifyfull" | "verifyidentity" => Ok(true),
        _ => Err("needs sslmode=verify-full or sslmode=disable: TLS is verified, or off".into()),
    }
}

fn unknown_option(name: &str, whole: &str) -> String {
    let is_word = whole.contains('=') && !whole.contains('@');
    let shown = if is_word { format!(" \"{name}\"") } else { String::new() };
    format!(
        "has an unknown option{shown}: \
         there are user, password, host, port, socket, sslmode and sslrootcert"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(url: &str) -> Address {
        Address::parse(url, 99).unwrap()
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
    fn tls_is_on_when_asked_for_or_given_an_authority() {
        for (options, tls) in [
            ("", false),
            ("sslmode=require", true),
            ("ssl-mode=VERIFY_IDENTITY", true),
            ("ssl_ca=/ca.pem", true),
            ("sslmode=disable&sslrootcert=/ca.pem", false),
            ("sslmode=require&socket=/run", false),
        ] {
            assert_eq!(parsed(&format!("mysql://db/shop?{options}")).tls, tls, "{options}");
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
            ("mysql://app:SECRET@db", "no database"),
            ("mysql://app:SECRET@db/shop?sslmode=prefer", "verify-full"),
            ("mysql://app:SECRET@db/shop?pool_max=3", "\"pool_max\""),
        ] {
            let problem = Address::parse(url, 99).err().unwrap();
            assert!(problem.contains(cause) && !problem.contains("SECRET"), "{url}: {problem}");
        }
    }
}

//! Reading a store URL.

use url::Url;

use super::libpq::Environment;
use super::{Address, ChannelBinding, Kind, LOGINS, SEVERAL_HOSTS, decode, options};
use crate::store::db::timing::Timing;
use crate::store::db::tls;

const ESCAPING: &str = "in a password, write / as %2F, ? as %3F and # as %23";

/// The error completes "the store URL ...". It quotes nothing that may be part of a password.
pub fn parse(url: &str, kind: Kind) -> Result<Address, String> {
    parse_in(url, kind, &Environment::PROCESS)
}

/// With no variables and no home.
#[cfg(any(test, fuzzing))]
pub fn parse_alone(url: &str, kind: Kind) -> Result<Address, String> {
    parse_in(url, kind, &Environment { variables: &|_| None, home: &|| None })
}

pub fn parse_in(url: &str, kind: Kind, environment: &Environment) -> Result<Address, String> {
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
    let mut address = Address {
        scheme: scheme.to_ascii_lowercase(),
        kind,
        user: Some(decode(url.username())?).filter(|user| !user.is_empty()),
        password: url.password().map(decode).transpose()?,
        password_file: None,
        host: "localhost".into(),
        port: url.port().unwrap_or(kind.port()),
        socket: None,
        database: decode(url.path().trim_matches('/'))?,
        timing: Timing::new(Timing::DEFAULT),
        tls: tls::Settings { keeps_public_authorities: kind == Kind::Mysql, ..Default::default() },
        schemas: Vec::new(),
        server_options: None,
        channel_binding: ChannelBinding::Prefer,
        logins: LOGINS.into(),
    };
    if let Some(host) = url.host_str() {
        address.set_host(decode(host)?)?;
    }
    let query = url.query().unwrap_or_default();
    options::apply(query, &mut address)?;
    if kind == Kind::Postgres {
        environment.complete(&mut address, query)?;
    }
    options::settle_tls(query, &mut address)?;
    if address.to_string().to_ascii_lowercase().contains("password=") {
        return Err("is malformed: options start with ? and are joined by &".into());
    }
    if address.database.is_empty() {
        return Err(format!("names no database: write {}://USER@HOST/DATABASE", address.scheme));
    }
    Ok(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(url: &str) -> Address {
        parse(url, Kind::Mysql).unwrap()
    }

    #[test]
    fn the_usual_spellings_are_read() {
        for (url, shown) in [
            ("mysql://app:pw@db/shop", "mysql://app@db:3306/shop"),
            ("MySQL://app@[::1]:7/my%20shop/?", "mysql://app@[::1]:7/my shop"),
            ("postgres:///shop?user=app&host=db&port=7", "postgres://app@db:7/shop"),
            ("postgres://app@/shop?host=/run", "postgres://app@localhost:3306/shop?socket=/run"),
            ("postgres://%2Frun/shop", "postgres://localhost:3306/shop?socket=/run"),
            ("mysql://db/shop?unix_socket=/a+b", "mysql://db:3306/shop?socket=/a+b"),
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
            let problem = parse(url, Kind::Mysql).err().unwrap();
            assert!(problem.contains(cause) && !problem.contains("SECRET"), "{url}: {problem}");
        }
    }
}

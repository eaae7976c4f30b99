//! A URL's options, in the spellings of the common clients, frameworks and hosted services.
//!
//! One that could change which lock is taken, or how safely, is honoured or refused. Only those
//! that are known to be harmless are ignored.

use super::{Address, ChannelBinding, Kind, LOGINS, decode};
use crate::store::db::timing::Timing;
use crate::store::db::tls::Mode;
use crate::text::parse_duration;

/// They tune a client's own pool, timeouts or conversions, or label the connection.
const IGNORED: &str = "\
    allowpublickeyretrieval applicationname autoreconnect characterencoding charset checkouttimeout \
    clientencoding collation connectionlimit connecttimeout connhealthchecks connmaxage \
    disableserversidecursors encoding fallbackapplicationname idletimeout interpolateparams \
    keepalives keepalivescount keepalivesidle keepalivesinterval loc localinfile \
    maxidleconnectionlifetime multistatements parsetime pool poolmaxconns poolminconns poolsize \
    pooltimeout preparedstatementcachesize preparedstatements preparethreshold readtimeout \
    reapingfrequency reconnect servertimezone serverversion sockettimeout sslcompression \
    sslnegotiation sslsni statementcachesize supa tcpusertimeout timeout timezone uselibpqcompat \
    useunicode workaround writetimeout";

const MODES: &str = "needs an sslmode of verify-full, verify-ca, no-verify, prefer or disable";
const POOLED: &str = "is for a pooler that shares each session, and so each lock, among its \
    clients: use the direct URL, or the one for session mode";

pub fn apply(query: &str, address: &mut Address) -> Result<(), String> {
    // What the other spellings say of TLS counts only where `sslmode` does not.
    let mut implied = Vec::new();
    for option in query.split('&').filter(|text| !text.is_empty()) {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let (plain_name, value) = (plain(name), decode(value)?);
        if let Some(mode) = implied_mode(&plain_name, &plain(&value)) {
            address.tls.trusts_system |= plain_name == "sslrootcert";
            implied.push(mode);
        } else if !set(&plain_name, value, address)? {
            return Err(unknown(name, option));
        }
    }
    let tls = &mut address.tls;
    if tls.mode.is_none() && implied.iter().any(|mode| *mode != implied[0]) {
        return Err(format!("has options that disagree about TLS, so it {MODES}"));
    }
    tls.mode = tls.mode.or(implied.pop());
    Ok(())
}

pub fn has(query: &str, name: &str) -> bool {
    query
        .split('&')
        .any(|option| plain(option.split('=').next().unwrap_or_default()) == plain(name))
}

pub fn set_by_name(name: &str, value: String, address: &mut Address) -> Result<(), String> {
    set(&plain(name), value, address).map(drop)
}

/// Checks what the URL and the environment make of TLS between them.
pub fn settle_tls(query: &str, address: &mut Address) -> Result<(), String> {
    let tls = &mut address.tls;
    let names_identity = has(query, "sslcert") || has(query, "sslkey");
    if names_identity && (tls.client_certificate.is_none() || tls.client_key.is_none()) {
        return Err(
            "needs both sslcert and sslkey; the server's certificate goes in sslrootcert".into()
        );
    }
    // A login that needs TLS does not go on without it.
    let needs_tls = names_identity || address.channel_binding == ChannelBinding::Require;
    if needs_tls && tls.mode() == Mode::Prefer {
        tls.mode = Some(Mode::NoVerify);
    }
    Ok(())
}

/// False if there is no such option.
fn set(name: &str, value: String, address: &mut Address) -> Result<bool, String> {
    match name {
        "user" | "username" => address.user = Some(value),
        "password" => address.password = Some(value),
        "host" => address.set_host(value)?,
        "port" => address.port = value.parse().map_err(|_| "has an invalid port")?,
        "socket" | "unixsocket" | "socketpath" => address.socket = Some(value),
        "dbname" => address.database = value,
        "failoverafter" => address.timing = timing(&value)?,
        "sslmode" => address.tls.mode = Some(mode(&plain(&value)).ok_or(MODES)?),
        "sslrootcert" | "sslca" => address.tls.ca_file = Some(value.into()),
        "sslcert" => address.tls.client_certificate = Some(value.into()),
        "sslkey" => address.tls.client_key = Some(value.into()),
        _ if IGNORED.split(' ').any(|ignored| ignored == name) => {}
        _ if address.kind == Kind::Postgres => return set_for_postgres(name, value, address),
        _ => return Ok(false),
    }
    Ok(true)
}

fn set_for_postgres(name: &str, value: String, address: &mut Address) -> Result<bool, String> {
    match (name, &*plain(&value)) {
        ("schema" | "currentschema" | "searchpath", _) => {
            let names = value.split(',').map(|name| name.trim().trim_matches('"'));
            address.schemas = names.filter(|name| !name.is_empty()).map(String::from).collect();
        }
        ("passfile", _) => address.password_file = Some(value.into()),
        ("requireauth", _) => address.logins = logins(&value)?,
        ("sslcrl", _) => address.tls.revocation_file = Some(value.into()),
        ("sslminprotocolversion", "tlsv1" | "tlsv1.1" | "tlsv1.2") => {}
        ("sslminprotocolversion", "tlsv1.3") => address.tls.needs_tls13 = true,
        ("sslminprotocolversion", _) => {
            return Err("needs an ssl_min_protocol_version of TLSv1.2 or TLSv1.3".into());
        }
        ("options", _) => address.server_options = Some(value.replace('+', " ")),
        ("channelbinding", "disable") => address.channel_binding = ChannelBinding::Disable,
        ("channelbinding", "prefer") => address.channel_binding = ChannelBinding::Prefer,
        ("channelbinding", "require") => address.channel_binding = ChannelBinding::Require,
        ("channelbinding", _) => {
            return Err("needs a channel_binding of require, prefer or disable".into());
        }
        // A replica is refused in any case.
        ("targetsessionattrs" | "targetservertype", "any" | "readwrite" | "primary") => {}
        ("targetsessionattrs" | "targetservertype", _) => {
            return Err("asks for a replica, which does not share its primary's locks: \
                write target_session_attrs=read-write"
                .into());
        }
        ("pgbouncer", "false") | ("poolmode", "session") | ("gssencmode", "disable" | "prefer") => {
        }
        ("pgbouncer" | "poolmode", _) => return Err(POOLED.into()),
        _ => return Ok(false),
    }
    Ok(true)
}

/// Each client has its own spelling: `sslmode`, `ssl-mode`, `ssl_mode`, `sslMode`.
fn plain(word: &str) -> String {
    word.replace(['-', '_'], "").to_ascii_lowercase()
}

fn mode(word: &str) -> Option<Mode> {
    Some(match word {
        "disable" | "disabled" => Mode::Disable,
        "allow" | "prefer" | "preferred" => Mode::Prefer,
        "noverify" => Mode::NoVerify,
        "verifyca" => Mode::VerifyCa,
        "require" | "required" | "verifyfull" | "verifyidentity" => Mode::VerifyFull,
        _ => return None,
    })
}

fn implied_mode(name: &str, value: &str) -> Option<Mode> {
    match (name, value) {
        ("ssl" | "tls" | "usessl", "true" | "1")
        | ("ssl", r#"{"rejectunauthorized":true}"#)
        | ("sslaccept", "strict")
        | ("sslverifycert" | "sslverifyidentity", "true" | "1")
        | ("sslrootcert", "system") => Some(Mode::VerifyFull),
        ("ssl" | "tls" | "usessl", "false" | "0") => Some(Mode::Disable),
        ("tls", "skipverify")
        | ("ssl", r#"{"rejectunauthorized":false}"#)
        | ("sslaccept", "acceptinvalidcerts") => Some(Mode::NoVerify),
        ("ssl" | "tls", word) => mode(word),
        _ => None,
    }
}

/// Either those that are allowed, or with `!` before each, those that are not.
fn logins(list: &str) -> Result<Vec<&'static str>, String> {
    let is_ban = list.starts_with('!');
    let mark = if is_ban { "!" } else { "" };
    let known = |word: &str| LOGINS.into_iter().find(|it| word.strip_prefix(mark) == Some(it));
    let Some(listed) = list.split(',').map(known).collect::<Option<Vec<_>>>() else {
        return Err("needs a require_auth such as scram-sha-256 or !password,!md5".into());
    };
    Ok(LOGINS.into_iter().filter(|login| listed.contains(login) != is_ban).collect())
}

fn timing(text: &str) -> Result<Timing, String> {
    match parse_duration(text) {
        Ok(time) if Timing::RANGE.contains(&time) => Ok(Timing::new(time)),
        _ => Err("needs a failover_after from 3s to 24h, such as 5m".into()),
    }
}

fn unknown(name: &str, whole: &str) -> String {
    let is_word = whole.contains('=') && !whole.contains('@');
    let shown = if is_word { format!(" \"{name}\"") } else { String::new() };
    format!(
        "has an unknown option{shown}, which might change which lock is taken: take it out. \
         There are user, password, host, port, socket, failover_after, sslmode and sslrootcert"
    )
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::parse::parse_alone as parse;
    use super::*;

    fn postgres(options: &str) -> Result<Address, String> {
        parse(&format!("postgres://db/shop?{options}"), Kind::Postgres)
    }

    #[test]
    fn each_spelling_of_tls_has_its_mode() {
        for (options, mode) in [
            ("", Mode::Prefer),
            ("sslmode=require", Mode::VerifyFull),
            ("ssl-mode=VERIFY_IDENTITY", Mode::VerifyFull),
            ("ssl_ca=/ca.pem", Mode::VerifyFull),
            ("sslrootcert=system", Mode::VerifyFull),
            ("sslmode=verify-ca", Mode::VerifyFull),
            ("sslmode=verify-ca&sslrootcert=system", Mode::VerifyFull),
            ("sslmode=verify-ca&sslrootcert=/ca.pem", Mode::VerifyCa),
            ("sslmode=verify-ca&sslrootcert=/ca.pem&ssl=true", Mode::VerifyCa),
            ("sslmode=disable&sslrootcert=/ca.pem", Mode::Disable),
            ("sslmode=no-verify", Mode::NoVerify),
            ("channel_binding=require", Mode::NoVerify),
            ("sslaccept=strict", Mode::VerifyFull),
            (r#"ssl={"rejectUnauthorized":true}"#, Mode::VerifyFull),
            ("tls=skip-verify", Mode::NoVerify),
            ("useSSL=false", Mode::Disable),
        ] {
            assert_eq!(postgres(options).unwrap().tls.mode(), mode, "{options}");
        }
    }

    #[test]
    fn failover_after_scales_the_timings() {
        let timing = |options| postgres(options).unwrap().timing;
        let seconds =
            |it: Timing| [it.failover_after, it.patience, it.statement].map(|it| it.as_secs());
        assert_eq!(seconds(timing("")), [30, 10, 3]);
        assert_eq!(seconds(timing("failover_after=5m")), [300, 100, 30]);
        assert_eq!(timing("failover_after=5m").heartbeat(), Duration::from_secs(1));
        assert_eq!(timing("failover_after=6").heartbeat(), Duration::from_millis(200));
    }

    #[test]
    fn what_could_change_the_lock_is_refused() {
        for (options, cause) in [
            ("target_session_attrs=standby", "replica"),
            ("target_session_attrs=prefer-standby", "replica"),
            ("pgbouncer=true", "direct URL"),
            ("pool_mode=transaction", "direct URL"),
            ("hostaddr=192.0.2.1", "\"hostaddr\""),
            ("service=shop", "\"service\""),
            ("gssencmode=require", "\"gssencmode\""),
            ("sslcert=/server.pem", "sslrootcert"),
            ("ssl=true&tls=false", "disagree about TLS"),
            ("failover_after=2s", "3s to 24h"),
            ("failover_after=inf", "3s to 24h"),
        ] {
            let problem = postgres(options).err().unwrap();
            assert!(problem.contains(cause), "{options}: {problem}");
        }
        assert!(parse("mysql://db/shop?schema=blog", Kind::Mysql).is_err());
    }
}

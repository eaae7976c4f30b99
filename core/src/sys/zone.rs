//! The process's time zone, read as the C library reads it.
//!
//! Where the C library gives up it uses UTC without a word. Here that is an error.

use std::ffi::OsStr;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

const LOCAL_TIME: &str = "/etc/localtime";
const DATABASE: &str = "/usr/share/zoneinfo";
const NAMES_OF_UTC: [&str; 4] = ["UTC", "Etc/UTC", "Etc/UCT", "UCT"];

/// A zone, and the IANA name or else the POSIX rule by which another host can find it.
pub type NamedZone = (String, TimeZone);

/// The zone that `date` would use.
pub fn time_zone() -> Result<NamedZone, String> {
    match std::env::var_os("TZ") {
        Some(value) => zone_in_variable("TZ", &value),
        None if cfg!(windows) => {
            let zone = TimeZone::try_system().map_err(|cause| cause.to_string())?;
            Ok((zone.iana_name().unwrap_or("UTC").into(), zone))
        }
        None => zone_of_host(),
    }
}

/// The zone of a Unix process that has no `TZ`.
pub fn zone_of_host() -> Result<NamedZone, String> {
    match std::fs::read(LOCAL_TIME) {
        Ok(data) => of_file(LOCAL_TIME.as_ref(), &data),
        Err(missing) if missing.kind() == NotFound => Ok(utc()),
        Err(cause) => Err(format!("cannot read the time zone in {LOCAL_TIME}: {cause}")),
    }
}

/// The zone that `TZ`, or a `variable` like it, means by this value.
pub fn zone_in_variable(variable: &str, value: &OsStr) -> Result<NamedZone, String> {
    let value = value.to_string_lossy();
    let text = value.strip_prefix(':').unwrap_or(&value);
    if text.is_empty() {
        return Ok(utc());
    }
    let path = database().join(text);
    if let Ok(data) = std::fs::read(&path) {
        return of_file(&path, &data);
    }
    let zone = match text {
        _ if NAMES_OF_UTC.contains(&text) => Some(TimeZone::UTC),
        _ if cfg!(windows) => zone_called(text),
        _ => TimeZone::posix(text).ok(),
    };
    zone.map(|zone| (text.to_owned(), zone)).ok_or_else(|| {
        format!(
            "cannot read the time zone {variable}={value}: \
             give it an IANA name, such as Europe/Berlin, and install tzdata"
        )
    })
}

/// The zone with this IANA name or POSIX rule.
pub fn zone_called(name: &str) -> Option<TimeZone> {
    if NAMES_OF_UTC.contains(&name) {
        return Some(TimeZone::UTC);
    }
    // The database is cached behind a lock, which a forked child must not find taken.
    super::without_forks(|| TimeZone::get(name)).or_else(|_| TimeZone::posix(name)).ok()
}

fn utc() -> NamedZone {
    ("UTC".into(), TimeZone::UTC)
}

fn database() -> PathBuf {
    std::env::var_os("TZDIR").filter(|it| !it.is_empty()).unwrap_or(DATABASE.into()).into()
}

fn of_file(path: &Path, data: &[u8]) -> Result<NamedZone, String> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        format!("cannot read the time zone in {}: {cause}", path.display())
    };
    let zone = TimeZone::tzif("local", data).map_err(|cause| unreadable(&cause))?;
    let name = name_in(path).or_else(|| name_in(&path.canonicalize().ok()?));
    if name.as_ref().is_some_and(|name| name.starts_with("right/")) {
        return Err(unreadable(&"it counts leap seconds: leave out \"right/\""));
    }
    // A file ends with the rule that it follows from now on.
    let rule = data.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let rule = str::from_utf8(rule).ok().filter(|rule| TimeZone::posix(rule).is_ok());
    // A container that is given the host's /etc/localtime has it mounted over its own Etc/UTC.
    let is_misnamed = |name: &String| NAMES_OF_UTC.contains(&&**name) && rule != Some("UTC0");
    match name.filter(|name| !is_misnamed(name)).or(rule.map(String::from)) {
        Some(name) if name == "UTC0" || NAMES_OF_UTC.contains(&&*name) => Ok(utc()),
        Some(name) => Ok((name, zone)),
        None => Err(unreadable(&"it has neither a name nor a rule: set TZ to its IANA name")),
    }
}

fn name_in(path: &Path) -> Option<String> {
    let (_, name) = path.to_str()?.rsplit_once("zoneinfo/")?;
    let name = name.strip_prefix("posix/").unwrap_or(name);
    (name != "localtime").then(|| name.to_owned())
}

//! The stamps that hand-written recipes leave: a pid with perhaps a host and a date, or JSON with a
//! `status`.

use std::net::IpAddr;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::json;
use super::record::{LIMIT, Record, State};
use crate::{sys, text};

/// What a record needs for its own keys, with a long name and a little of an error.
const ROOM_FOR_A_RECORD: usize = 1792;
const KEYS_OF_A_RECORD: [&str; 20] = [
    "joblock",
    "name",
    "status",
    "pid",
    "host",
    "run",
    "started",
    "finished",
    "error",
    "exit_code",
    "failures",
    "last_success",
    "first_started",
    "stalled_after",
    "overdue_after",
    "marked",
    "slot",
    "job_pid",
    "failing_since",
    "last_failure",
];

/// The stamp as a record. A pid stamp says nothing about how its run ended: its status is `Never`.
pub fn parse(text: &[u8]) -> Option<Record> {
    match serde_json::from_slice(text) {
        Ok(object) => json_stamp(object),
        Err(_) => pid_stamp(str::from_utf8(text).ok()?),
    }
}

fn pid_stamp(text: &str) -> Option<Record> {
    let (number, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let mut stamp = Record { pid: Some(pid(number)?), ..Record::default() };
    if rest.is_empty() {
        return Some(stamp);
    }
    let is_gap = |c: char| c.is_whitespace() || "@:,;|".contains(c);
    let is_joined = rest.starts_with(['@', ':']);
    let mut rest = rest.strip_prefix(is_gap)?.trim_start_matches(is_gap);
    if !is_date(rest) {
        let (host, date) = rest.split_once(is_gap).unwrap_or((rest, ""));
        rest = date.trim_start_matches(is_gap);
        if !(is_host(host, is_joined || !rest.is_empty()) && (rest.is_empty() || is_date(rest))) {
            return None;
        }
        stamp.host = Some(host.to_owned());
    }
    stamp.started = text::parse_time(rest).ok();
    Some(stamp)
}

/// "7 dwarfs" is data. So a plain word is a host only if it is this one, or if its place says so.
fn is_host(word: &str, is_expected: bool) -> bool {
    let is_name = word.contains(|c: char| c.is_ascii_alphabetic())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let is_plain_word = word.chars().all(|c| c.is_ascii_alphabetic());
    word.parse::<IpAddr>().is_ok()
        || (is_name && (is_expected || !is_plain_word || word == sys::host_name()))
}

/// ISO 8601, Unix seconds, or what `date` prints: a few short words with a year and a time of day.
fn is_date(text: &str) -> bool {
    let words: Vec<_> = text.split(' ').filter(|word| !word.is_empty()).collect();
    let is_year = |word: &&str| word.parse().is_ok_and(|year| (1970..2200).contains(&year));
    let is_time = |word: &&str| word.contains(':') && word.parse::<jiff::civil::Time>().is_ok();
    let is_short = |word: &&str| word.len() <= 5 || is_time(word);
    text::parse_time(text).is_ok()
        || (words.len() <= 8
            && words.iter().all(is_short)
            && words.iter().any(is_year)
            && words.iter().any(is_time))
}

/// Whatever is not understood is the script's data, and stays in the file. If that would leave no
/// room for a record, the file is not a stamp.
fn json_stamp(mut object: Map<String, Value>) -> Option<Record> {
    let time = |text: String| text::parse_time(&text).ok();
    let status = take(&mut object, "status", |word| {
        State::deserialize(Value::from(word.trim().to_ascii_lowercase())).ok()
    })?;
    let mut stamp = Record {
        status,
        pid: take(&mut object, "pid", |number| pid(&number)),
        host: take(&mut object, "host", Some),
        started: take(&mut object, "started", time),
        finished: take(&mut object, "finished", time),
        error: take(&mut object, "error", |error| Some(text::mask_passwords(&error))),
        exit_code: take(&mut object, "exit_code", |code| code.parse().ok()),
        failures: (status == State::Failed).into(),
        last_success: take(&mut object, "last_success", time),
        ..Record::default()
    };
    for (key, value) in object {
        if !KEYS_OF_A_RECORD.contains(&key.as_str()) {
            stamp.unknown.insert(key, value);
        } else if !value.is_null() {
            stamp.unknown.insert(format!("stamp_{key}"), value);
        }
    }
    (json::bytes_of(&stamp.unknown).len() + ROOM_FOR_A_RECORD <= LIMIT).then_some(stamp)
}

/// Removes the key if `read` can make sense of it. Scripts quote numbers or not as they please.
fn take<T>(
    object: &mut Map<String, Value>,
    key: &str,
    read: impl FnOnce(String) -> Option<T>,
) -> Option<T> {
    let value = match object.get(key)? {
        Value::String(text) => read(text.clone())?,
        Value::Number(number) => read(number.to_string())?,
        _ => return None,
    };
    object.remove(key);
    Some(value)
}

fn pid(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&pid| pid > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_their_usual_spellings() {
        for text in [
            "4242 2024-01-02T10:04:05+07:00",
            "4242\t2024-01-02 03:04:05.000000+0000",
            "4242 1704164645",
            "4242@web 2024-01-02T03:04:05Z",
            r#"{"status":"RUNNING","pid":"4242","started":1704164645.0,"error":null}"#,
        ] {
            let stamp = parse(text.as_bytes()).expect(text);
            assert_eq!(stamp.pid, Some(4242));
            assert_eq!(stamp.started, "2024-01-02T03:04:05Z".parse().ok());
        }
    }

    #[test]
    fn a_pid_may_have_a_host_or_a_date() {
        for (text, host) in [
            ("4242@web", Some("web")),
            ("4242:web", Some("web")),
            ("4242 web1", Some("web1")),
            ("4242\r\ndb.example.com", Some("db.example.com")),
            ("4242 192.0.2.7", Some("192.0.2.7")),
            ("4242 server Tue Jan  2 03:04:05 UTC 2024", Some("server")),
            ("4242 Tue Jan  2 03:04:05 UTC 2024", None),
            ("4242 Tue, 02 Jan 2024 03:04:05 +0000", None),
        ] {
            let stamp = parse(text.as_bytes()).expect(text);
            assert_eq!((stamp.pid, stamp.host.as_deref()), (Some(4242), host), "{text}");
        }
        for data in ["7 dwarfs", "12 34", "3 rows at 10:00 in 2024\nand more", "42abc", "1,2,3"] {
            assert_eq!(parse(data.as_bytes()), None, "{data}");
        }
    }

    #[test]
    fn nothing_of_a_json_stamp_is_lost() {
        let stamp = parse(br#"{"status":"Failed","cursor":[9],"run":"b7","started":"noon"}"#);
        let kept = Value::from(stamp.unwrap().unknown).to_string();
        let expected = r#"{"cursor":[9],"stamp_run":"b7","stamp_started":"noon"}"#;
        assert_eq!(kept.parse::<Value>().unwrap(), expected.parse::<Value>().unwrap());

        let large = format!(r#"{{"status":"failed","rows":"{}"}}"#, "x".repeat(3000));
        assert_eq!(parse(large.as_bytes()), None);
    }

    #[test]
    fn the_keys_of_a_record_are_known() {
        let all: Map<_, _> =
            KEYS_OF_A_RECORD.map(|key| (key.into(), Value::Null)).into_iter().collect();
        let mut all = Value::from(all);
        (all["name"], all["status"], all["failures"]) = ("a".into(), "failed".into(), 0.into());
        assert!(Record::deserialize(all).unwrap().unknown.is_empty());
    }
}

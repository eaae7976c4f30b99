//! The stamps that hand-written recipes leave: `PID`, `PID TIME`, or JSON with a `status`.

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Record, State};
use crate::text;

/// The stamp as a record. A pid stamp says nothing about how its run ended: its status is `Never`.
pub fn parse(text: &[u8]) -> Option<Record> {
    match serde_json::from_slice(text) {
        Ok(object) => json_stamp(&object),
        Err(_) => pid_stamp(str::from_utf8(text).ok()?),
    }
}

fn pid_stamp(text: &str) -> Option<Record> {
    let (number, started) = match text.split_once(char::is_whitespace) {
        Some((number, rest)) => (number, Some(time(rest.trim_start())?)),
        None => (text, None),
    };
    Some(Record { pid: Some(pid(number)?), started, ..Record::default() })
}

fn json_stamp(object: &Map<String, Value>) -> Option<Record> {
    let status = State::deserialize(object.get("status").filter(|word| word.is_string())?).ok()?;
    // Scripts quote numbers or not as they please, and one odd value must not hide the rest.
    let field = |key: &str| match object.get(key)? {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let time_of = |key: &str| time(&field(key)?);
    Some(Record {
        status,
        pid: field("pid").and_then(|number| pid(&number)),
        host: field("host"),
        started: time_of("started"),
        finished: time_of("finished"),
        error: field("error").map(|error| text::mask_passwords(&error)),
        exit_code: field("exit_code").and_then(|code| code.parse().ok()),
        failures: (status == State::Failed).into(),
        last_success: time_of("last_success"),
        ..Record::default()
    })
}

fn pid(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&pid| pid > 0)
}

/// ISO 8601, taken as local time if it has no offset, or ten digits of Unix time.
fn time(text: &str) -> Option<Timestamp> {
    if let Ok(seconds) = text.parse::<f64>() {
        let plausible = (1e9..1e10).contains(&seconds);
        return Timestamp::from_millisecond((seconds * 1e3) as i64).ok().filter(|_| plausible);
    }
    let local = || TimeZone::system().to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    text.parse().ok().or_else(local)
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
            r#"{"status":"running","pid":"4242","started":1704164645.0,"error":null}"#,
        ] {
            let stamp = parse(text.as_bytes()).expect(text);
            assert_eq!(stamp.pid, Some(4242));
            assert_eq!(stamp.started, "2024-01-02T03:04:05Z".parse().ok());
        }
    }
}

//! A record as one line of JSON.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde::{Deserialize, Deserializer, Serialize};

use super::{LIMIT, Record};

const TIME_FORMAT: DateTimePrinter = DateTimePrinter::new().precision(Some(3));

impl Record {
    /// The JSON, with its error text cut so that it leaves room for a newline within [`LIMIT`].
    pub(crate) fn to_json(&self) -> Vec<u8> {
        let json = self.serialized();
        let (Some(error), LIMIT..) = (&self.error, json.len()) else {
            return json;
        };
        let cut_at = |end: usize| {
            let error = Some(format!("{}…", &error[..error.floor_char_boundary(end)]));
            Self { error, ..self.clone() }.serialized()
        };
        // A byte of text takes one to six in JSON, so search for the longest start that fits.
        let ends: Vec<usize> = (1..LIMIT).collect();
        cut_at(ends.partition_point(|&end| cut_at(end).len() < LIMIT))
    }

    fn serialized(&self) -> Vec<u8> {
        self.to_object().close()
    }

    pub(crate) fn to_object(&self) -> Object {
        Object(Vec::with_capacity(512))
            .value("joblock", self.joblock)
            .value("name", Some(&self.name))
            .value("status", Some(self.status.as_str()))
            .value("pid", self.pid)
            .value("host", self.host.as_ref())
            .value("run", self.run)
            .time("started", self.started)
            .time("finished", self.finished)
            .value("error", self.error.as_ref())
            .value("exit_code", self.exit_code)
            .value("failures", Some(self.failures))
            .time("last_success", self.last_success)
            .time("first_started", self.first_started)
            .seconds("stalled_after", self.stalled_after)
            .seconds("overdue_after", self.overdue_after)
            .value("marked", self.marked)
    }
}

/// A JSON object in the making. Keys with no value are left out. Keys and times need no escaping,
/// and sparing them it is a good part of the time that a run spends outside the kernel.
pub struct Object(Vec<u8>);

impl Object {
    pub fn value(self, key: &str, value: Option<impl Serialize>) -> Self {
        self.member(key, value, |json, value| {
            serde_json::to_writer(json, &value).expect("it is a plain value")
        })
    }

    fn time(self, key: &str, time: Option<Timestamp>) -> Self {
        self.member(key, time, |json, time| {
            json.push(b'"');
            TIME_FORMAT.print_timestamp(&time, &mut *json).expect("a Vec takes any write");
            json.push(b'"');
        })
    }

    fn seconds(self, key: &str, duration: Option<Duration>) -> Self {
        match duration {
            Some(whole) if whole.subsec_nanos() == 0 => self.value(key, Some(whole.as_secs())),
            _ => self.value(key, duration.as_ref().map(Duration::as_secs_f64)),
        }
    }

    fn member<T>(
        mut self,
        key: &str,
        value: Option<T>,
        write: impl FnOnce(&mut Vec<u8>, T),
    ) -> Self {
        if let Some(value) = value {
            self.0.extend(if self.0.is_empty() { b"{\"" } else { b",\"" });
            self.0.extend(key.as_bytes());
            self.0.extend(b"\":");
            write(&mut self.0, value);
        }
        self
    }

    pub fn close(mut self) -> Vec<u8> {
        self.0.push(b'}');
        self.0
    }
}

/// A time as records spell it: UTC, to the millisecond.
pub fn format_time(time: Timestamp) -> String {
    TIME_FORMAT.timestamp_to_string(&time)
}

pub fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let seconds = Option::<f64>::deserialize(from)?;
    Ok(seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    #[test]
    fn a_record_is_written_as_it_was_read() {
        let json = r#"{"joblock":1,"name":"backup","status":"failed","pid":4242,"host":"web1","run":18,"started":"2026-10-26T23:00:00.120Z","finished":"2026-10-26T23:04:10.000Z","error":"Could not connect","exit_code":3,"failures":2,"last_success":"2026-10-24T23:41:07.002Z","stalled_after":7200,"overdue_after":0.5,"marked":false}"#;
        let record: Record = serde_json::from_str(json).unwrap();
        assert_eq!(String::from_utf8(record.to_json()).unwrap(), json);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_error_is_cut_to_fit(piece in r#"[a"\\\x00\nя😀]{1,9}"#, times in 0..3000usize) {
            let error = piece.repeat(times);
            let record = Record { name: "\"".repeat(512), error: Some(error.clone()), ..Record::default() };
            let json = record.to_json();
            prop_assert!(json.len() < LIMIT);
            let read: serde_json::Value = serde_json::from_slice(&json).unwrap();
            match read["error"].as_str().unwrap().strip_suffix('…') {
                Some(start) => prop_assert!(error.starts_with(start) && json.len() > LIMIT - 8),
                None => prop_assert_eq!(&read["error"], &error),
            }
        }
    }
}

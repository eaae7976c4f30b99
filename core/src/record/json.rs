//! A record as one line of JSON.

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde::Serializer;

use super::{LIMIT, Record};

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
        let mut json = Vec::with_capacity(512);
        serde_json::to_writer(&mut json, self).expect("a record has only plain values");
        json
    }
}

/// A time as records spell it: UTC, to the millisecond.
pub fn format_time(time: Timestamp) -> String {
    const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
    PRINTER.timestamp_to_string(&time)
}

pub fn time<S: Serializer>(time: &Option<Timestamp>, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_some(&time.map(format_time))
}

pub mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(value: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        match value {
            Some(whole) if whole.subsec_nanos() == 0 => to.serialize_u64(whole.as_secs()),
            _ => to.serialize_some(&value.map(|value| value.as_secs_f64())),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        let seconds = Option::<f64>::deserialize(from)?;
        Ok(seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
    }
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

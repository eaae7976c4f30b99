//! A record as one line of JSON, and how every stored format spells its values.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::{LIMIT, Record};
use crate::text::format_time;

impl Record {
    /// The JSON, which leaves room for a newline within [`LIMIT`].
    pub(crate) fn to_json(&self) -> Vec<u8> {
        let json = bytes_of(self);
        if json.len() < LIMIT { json } else { bytes_of(&self.fitted()) }
    }

    /// This record with its error text cut as far as it must be.
    pub(crate) fn fitted(&self) -> Cow<'_, Self> {
        let fits = |record: &Self| bytes_of(record).len() < LIMIT;
        let Some(error) = self.error.as_ref().filter(|_| !fits(self)) else {
            return Cow::Borrowed(self);
        };
        let cut_at = |end: usize| {
            let error = Some(format!("{}…", &error[..error.floor_char_boundary(end)]));
            Self { error, ..self.clone() }
        };
        // A byte of text takes one to six in JSON, so search for the longest start that fits.
        let ends: Vec<usize> = (1..LIMIT).collect();
        Cow::Owned(cut_at(ends.partition_point(|&end| fits(&cut_at(end)))))
    }
}

pub fn bytes_of(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(512);
    serde_json::to_writer(&mut json, value).expect("it has only plain values");
    json
}

/// One line that is safe to print.
pub fn line_of(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("it has only plain values");
    crate::text::printable_json(&json).into_owned()
}

/// Always to the millisecond, so that times sort as text.
pub fn time<S: Serializer>(time: &Option<Timestamp>, to: S) -> Result<S::Ok, S::Error> {
    time.map(format_time).serialize(to)
}

/// A duration as seconds, with no fraction unless it has one.
pub mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        match value {
            Some(whole) if whole.subsec_nanos() == 0 => whole.as_secs().serialize(to),
            _ => value.as_ref().map(Duration::as_secs_f64).serialize(to),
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
        let json = r#"{"joblock":1,"name":"backup","status":"failed","pid":4242,"host":"web1","run":18,"started":"2026-10-26T23:00:00.120Z","finished":"2026-10-26T23:04:10.000Z","error":"Could not connect","exit_code":3,"failures":2,"last_success":"2026-10-24T23:41:07.002Z","stalled_after":7200,"overdue_after":0.5,"marked":false,"later":[1,{"a":null}]}"#;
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

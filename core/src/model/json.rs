//! How every stored format spells its values.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::text::{format_time, printable_json};

/// The version of the format that this release writes.
pub const VERSION: u32 = 2;
/// How everything that joblock writes begins.
pub const SIGNATURE: &[u8] = br#"{"joblock":"#;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub fn bytes_of(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(512);
    serde_json::to_writer(&mut json, value).expect("it has only plain values");
    json
}

/// The value's keys, after the format's version.
pub fn signed(value: &impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Signed<T> {
        joblock: u32,
        #[serde(flatten)]
        value: T,
    }
    bytes_of(&Signed { joblock: VERSION, value })
}

/// One line that is safe to print.
pub fn line_of(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("it has only plain values");
    printable_json(&json).into_owned()
}

/// Without padding, and without what an editor may add.
pub fn trim(bytes: &[u8]) -> &[u8] {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let last = bytes.iter().rposition(|byte| !byte.is_ascii_whitespace() && *byte != 0);
    bytes[..last.map_or(0, |last| last + 1)].trim_ascii_start()
}

/// Always to the millisecond, so that times sort as text.
pub fn exact_time<S: Serializer>(time: &Timestamp, to: S) -> Result<S::Ok, S::Error> {
    format_time(*time).serialize(to)
}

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
        Ok(seconds.and_then(|seconds| crate::text::seconds("it", seconds).ok()))
    }
}

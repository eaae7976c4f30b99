//! A history or its output as lines of JSON, oldest first.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::history::{Output, PastRun, RunId};
use super::json;

#[derive(Serialize, Deserialize)]
struct OutputLine {
    run: Option<u64>,
    started: Option<Timestamp>,
    #[serde(flatten)]
    bytes: Bytes,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Bytes {
    Text(String),
    Base64(String),
}

/// The whole of an error, of which the record and the history have only the gist.
#[derive(Serialize, Deserialize)]
pub struct ErrorLine {
    pub run: Option<u64>,
    pub started: Option<Timestamp>,
    pub error: String,
}

/// The runs that can be read, newest first, each with its line.
pub fn runs(log: &[u8]) -> impl Iterator<Item = (PastRun, &[u8])> {
    read(log)
}

/// Likewise, the output.
pub fn outputs(log: &[u8]) -> impl Iterator<Item = (Output, &[u8])> {
    read::<OutputLine>(log).filter_map(|(output, line)| {
        let bytes = match output.bytes {
            Bytes::Text(text) => text.into(),
            Bytes::Base64(encoded) => BASE64_STANDARD.decode(encoded).ok()?,
        };
        Some((Output { of: (output.run, output.started), bytes }, line))
    })
}

/// Likewise, the errors.
pub fn errors(log: &[u8]) -> impl Iterator<Item = (ErrorLine, &[u8])> {
    read(log)
}

/// As text, unless that would be longer.
pub fn of_output((run, started): RunId, output: &[u8]) -> Vec<u8> {
    let encoded = BASE64_STANDARD.encode(output);
    let bytes = match str::from_utf8(output) {
        Ok(text) if json::bytes_of(&text).len() <= encoded.len() + 2 => Bytes::Text(text.into()),
        _ => Bytes::Base64(encoded),
    };
    json::signed(&OutputLine { run, started, bytes })
}

fn read<T: DeserializeOwned>(log: &[u8]) -> impl Iterator<Item = (T, &[u8])> {
    let lines = log.rsplit(|&byte| byte == b'\n');
    // `from_slice` would check each key and value for UTF-8 apart, which is slower.
    lines.filter_map(|line| Some((serde_json::from_str(str::from_utf8(line).ok()?).ok()?, line)))
}

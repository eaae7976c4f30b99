//! What the latest run, and the failed runs in the history, printed last.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Part;
use super::history::{self, PastRun};
use super::log::{self, Line};
use crate::model::record::json;
use crate::store::Session;
use crate::{Result, State};

/// How much of a run's output is kept.
pub const TAIL: usize = 64 * 1024;
/// What a job's 2 MB leave for output, beside the longest history and both logs' room to grow.
const BUDGET: usize = 1_400_000;

#[derive(Serialize, Deserialize)]
struct Output {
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

impl Bytes {
    fn of(bytes: &[u8]) -> Self {
        let encoded = BASE64_STANDARD.encode(bytes);
        match str::from_utf8(bytes) {
            Ok(text) if json::bytes_of(&text).len() <= encoded.len() + 2 => Self::Text(text.into()),
            _ => Self::Base64(encoded),
        }
    }

    fn into_vec(self) -> Option<Vec<u8>> {
        match self {
            Self::Text(text) => Some(text.into()),
            Self::Base64(encoded) => BASE64_STANDARD.decode(encoded).ok(),
        }
    }
}

/// The newest output that is kept, of run number `run` if that is given, with its run's start.
pub fn read(
    log: &[u8],
    history: &[PastRun],
    run: Option<u64>,
) -> Option<(Option<Timestamp>, Vec<u8>)> {
    let mut outputs = kept(log, history).into_iter().map(|line| line.value);
    let output = outputs.find(|output| run.is_none() || output.run == run)?;
    Some((output.started, output.bytes.into_vec()?))
}

/// Keeps the output of `run`, which has been added to the history.
pub fn add(session: &mut dyn Session, name: &str, run: &PastRun, bytes: &[u8]) -> Result<()> {
    let output = Output { run: run.run, started: run.started, bytes: Bytes::of(bytes) };
    if log::append(session, name, Part::Output, &output)? {
        let sides = session.load(name, &[Part::History, Part::Output]);
        let history = history::read(sides.bytes(Part::History)?, Some(run.clone()));
        log::prune(session, name, Part::Output, &kept(sides.bytes(Part::Output)?, &history))?;
    }
    Ok(())
}

fn kept<'a>(log: &'a [u8], history: &[PastRun]) -> Vec<Line<'a, Output>> {
    let failures = history.iter().filter(|run| run.status != State::Complete);
    let mut wanted: HashSet<_> = failures.chain(history.first()).map(PastRun::id).collect();
    let (mut kept, mut length) = (Vec::new(), 0);
    for line in log::read::<Output>(log) {
        if wanted.remove(&(line.value.run, line.value.started)) {
            length += line.text.len() + 1;
            if length > BUDGET {
                break;
            }
            kept.push(line);
        }
    }
    kept
}

//! A log: lines of JSON, oldest first, that the job's holder appends to and now and then prunes.
//!
//! A kill or a full disk can leave half a line, which readers pass over. Readers also apply the
//! rule of what is kept, so that they need not know when the log was last pruned.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Part, encode};
use crate::Result;
use crate::store::Session;

/// A log is pruned each time that its length passes a multiple of this.
const PRUNING_STEP: u64 = 32 * 1024;

/// A value, and its line as it was written, with any keys of later releases.
pub struct Line<'a, T> {
    pub value: T,
    pub text: &'a [u8],
}

/// The lines that can be read, newest first.
pub fn read<T: DeserializeOwned>(log: &[u8]) -> Vec<Line<'_, T>> {
    let line = |text| Some(Line { value: serde_json::from_slice(text).ok()?, text });
    log.rsplit(|&byte| byte == b'\n').filter_map(line).collect()
}

/// Adds a line, and answers whether it is time to prune.
pub fn append(
    session: &mut dyn Session,
    name: &str,
    part: Part,
    value: &impl Serialize,
) -> Result<bool> {
    let mut line = encode(value, Default::default());
    line.push(b'\n');
    let length = session.append(name, part, &line)?;
    Ok(length % PRUNING_STEP < line.len() as u64)
}

/// Leaves only these lines, which are given newest first.
pub fn prune<T>(session: &mut dyn Session, name: &str, part: Part, kept: &[Line<T>]) -> Result<()> {
    let log: Vec<_> = kept.iter().rev().flat_map(|line| [line.text, b"\n"]).collect();
    session.replace(name, part, &log.concat())
}

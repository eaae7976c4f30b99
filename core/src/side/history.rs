//! A job's past runs.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::Part;
use super::log::{self, Line};
use crate::model::record::json;
use crate::store::Session;
use crate::sys::mutex;
use crate::{Record, Result, State, sys};

const LAST_RUNS: usize = 100;
const OLDER_FAILURES: usize = 20;
const MOST_SUCCESSES_A_SECOND: u32 = 10;

/// A run that has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PastRun {
    /// Its number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<u64>,
    /// Complete, failed or crashed.
    #[serde(deserialize_with = "ending")]
    pub status: State,
    /// When it started.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::time")]
    pub started: Option<Timestamp>,
    /// When it finished, unless it crashed.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::time")]
    pub finished: Option<Timestamp>,
    /// The host that it ran on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The process that took the lock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The exit code of a run that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How many runs were refused as busy while it held the lock.
    #[serde(default)]
    pub skipped: u64,
    /// Its slot, if the job has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<u32>,
}

impl PastRun {
    /// How long it took, unless it crashed.
    pub fn duration(&self) -> Option<Duration> {
        Some(self.finished?.duration_since(self.started?).try_into().unwrap_or_default())
    }

    /// The run as one line of JSON.
    pub fn to_json(&self) -> String {
        json::line_of(self)
    }

    pub(crate) fn of(record: &Record, skipped: u64) -> Self {
        // The error in the record of a run that did not end is an earlier run's.
        let failed = record.status == State::Failed;
        Self {
            run: record.run,
            status: record.status,
            started: record.started,
            finished: record.finished,
            host: record.host.clone(),
            pid: record.pid,
            exit_code: record.exit_code.filter(|_| failed),
            error: record.fitted().error.clone().filter(|_| failed),
            skipped,
            slot: None,
        }
    }

    pub(crate) fn id(&self) -> RunId {
        (self.run, self.started)
    }
}

/// Tells a run from every other of its job, even after the count has started again.
pub type RunId = (Option<u64>, Option<Timestamp>);

/// The runs that are kept, newest first. `latest` is the one in the record, if it has ended: a
/// crash gets into the log only when the next run starts, and a run of 0.1 never.
pub fn read(log: &[u8], latest: Option<PastRun>) -> Vec<PastRun> {
    let mut lines = log::read::<PastRun>(log);
    if let Some(value) = latest {
        let is_logged = |line: &Line<PastRun>| {
            line.value.id() == value.id() && line.value.status == value.status
        };
        if !lines.iter().any(is_logged) {
            lines.insert(0, Line { value, text: &[] });
        }
    }
    kept(lines).into_iter().map(|line| line.value).collect()
}

pub fn add(session: &mut dyn Session, name: &str, run: &PastRun) -> Result<()> {
    if log::append(session, name, Part::History, run)? {
        let sides = session.load(name, &[Part::History]);
        let kept = kept(log::read(sides.bytes(Part::History)?));
        log::prune(session, name, Part::History, &kept)?;
    }
    Ok(())
}

/// Counts a success of the job at `address`, and answers whether this process has had so many in
/// this second that it may be left out.
pub fn is_one_of_a_flood(address: &str, now: Timestamp) -> bool {
    static SUCCESSES: Mutex<(i64, BTreeMap<String, u32>)> = Mutex::new((0, BTreeMap::new()));
    sys::without_forks(|| {
        let (second, counts) = &mut *mutex::lock(&SUCCESSES);
        if std::mem::replace(second, now.as_second()) != now.as_second() {
            counts.clear();
        }
        let count = counts.entry(address.to_owned()).or_default();
        *count = count.saturating_add(1);
        *count > MOST_SUCCESSES_A_SECOND
    })
}

/// A run can be logged twice, as when it is killed between its history and its record. The later
/// line counts.
fn kept(mut lines: Vec<Line<PastRun>>) -> Vec<Line<PastRun>> {
    let mut seen = HashSet::new();
    lines.retain(|line| seen.insert(line.value.id()));
    let older = lines.split_off(lines.len().min(LAST_RUNS));
    let failures = older.into_iter().filter(|line| line.value.status != State::Complete);
    lines.extend(failures.take(OLDER_FAILURES));
    lines
}

/// Unlike a record, a history can say that a run crashed.
fn ending<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<State, D::Error> {
    let word = String::deserialize(from)?;
    let endings = [State::Complete, State::Failed, State::Crashed];
    let ending = endings.into_iter().find(|ending| ending.as_str() == word);
    ending.ok_or_else(|| serde::de::Error::custom("not the ending of a run"))
}

//! An error may quote a password. So where everyone can read the record and the history, those have
//! its gist, and the whole of it is in a private side file.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;

use super::place::Place;
use super::side::{self, SideFile};
use crate::model::history::RunId;
use crate::model::record::LIMIT;
use crate::model::{json, lines};
use crate::sys::{self, Dir};
use crate::text::gist;
use crate::{PastRun, Record, State};

pub const PART: &str = "error";
/// The latest line is within this many bytes of the end.
const TAIL: u64 = 2 * LIMIT as u64;

pub fn file<'a>(dir: &'a Dir, lock: &'a Place) -> SideFile<'a> {
    SideFile::new(dir, lock, PART).private()
}

/// The line that keeps the record's error, unless its gist is all of it.
pub fn line_of(record: &Record) -> Option<Vec<u8>> {
    let error = record.fitted().error.clone().filter(|error| gist(error) != error)?;
    Some(json::signed(&lines::ErrorLine { run: record.run, started: record.started, error }))
}

/// Gives a record its whole error, if the caller may read that.
pub fn restore(dir: &Dir, lock: &Place, record: &mut Record) {
    let Some(shown) = &record.error else { return };
    let log = file(dir, lock).read(read_tail).unwrap_or_default();
    let Some((latest, _)) = lines::errors(&log).next() else { return };
    let is_this_runs = (latest.run, latest.started) == (record.run, record.started);
    // A run that has not ended shows the error of the one before.
    let is_carried = record.status == State::Running
        && latest.run.map(|run| run.saturating_add(1)) == record.run;
    if (is_this_runs || is_carried) && gist(&latest.error) == shown {
        record.error = Some(latest.error);
    }
}

/// Likewise, for the history.
pub fn restore_all(dir: &Dir, lock: &Place, runs: &mut [PastRun]) {
    let log = file(dir, lock).read(side::read_whole).unwrap_or_default();
    let mut errors = HashMap::new();
    for (line, _) in lines::errors(&log) {
        errors.entry((line.run, line.started)).or_insert(line.error);
    }
    for run in runs {
        if let Some(whole) = errors.remove(&run.id())
            && run.error.as_deref() == Some(gist(&whole))
        {
            run.error = Some(whole);
        }
    }
}

/// The latest line of all, and of each of these runs. Newest first.
pub fn kept_lines(log: &[u8], mut runs: HashSet<RunId>) -> Vec<&[u8]> {
    let mut kept = Vec::new();
    for (error, line) in lines::errors(log) {
        if runs.remove(&(error.run, error.started)) || kept.is_empty() {
            kept.push(line);
        }
    }
    kept
}

fn read_tail(file: &File) -> io::Result<Vec<u8>> {
    let mut tail = vec![0; TAIL as usize];
    let length = sys::read_at(file, &mut tail, file.metadata()?.len().saturating_sub(TAIL))?;
    tail.truncate(length);
    Ok(tail)
}

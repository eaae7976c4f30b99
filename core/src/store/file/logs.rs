//! A job's history, output and errors: side files of JSON lines, oldest first, that only its holder
//! writes.
//!
//! A kill or a full disk can leave half a line, which readers pass over. A run's output may be there
//! several times, and its last line counts.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};

use super::errors;
use super::place::Place;
use super::side::{self, SideFile};
use crate::model::history::{self, Output, RunId};
use crate::model::json::{self, SIGNATURE};
use crate::model::lines;
use crate::store::Ending;
use crate::sys::{self, Dir};
use crate::{PastRun, Result, Timestamp};

pub const PARTS: [&str; 3] = ["history", "output", errors::PART];
/// The output and the errors are also pruned each time that their length passes a multiple of this.
const PRUNING_STEP: u64 = 256 * 1024;

pub fn files<'a>(dir: &'a Dir, lock: &'a Place) -> [SideFile<'a>; 3] {
    let [history, output, errors] = PARTS.map(|part| SideFile::new(dir, lock, part));
    [history, output.private(), errors.private()]
}

pub fn history(dir: &Dir, lock: &Place, since: Option<Timestamp>) -> Result<Vec<PastRun>> {
    let [history, ..] = files(dir, lock);
    let log = history.read(side::read_whole)?;
    let mut runs = history::back_to(since, lines::runs(&log).map(|(run, _)| run));
    errors::restore_all(dir, lock, &mut runs);
    Ok(runs)
}

pub fn outputs(dir: &Dir, lock: &Place) -> Result<Vec<Output>> {
    let [_, output, _] = files(dir, lock);
    Ok(lines::outputs(&output.read(side::read_whole)?).map(|(output, _)| output).collect())
}

pub fn add_run(dir: &Dir, lock: &Place, run: &PastRun) -> Result<()> {
    let [history, ..] = files(dir, lock);
    add_line(&history, json::signed(run)).map(drop)
}

pub fn add_ending(dir: &Dir, lock: &Place, ending: &Ending) -> Result<()> {
    add_run(dir, lock, ending.run)?;
    let mut prunes = ending.prunes;
    if !ending.output.is_empty() {
        prunes |= add_output(dir, lock, ending.run.id(), ending.output)?;
    }
    if prunes { prune(dir, lock, None) } else { Ok(()) }
}

pub fn add_output_so_far(dir: &Dir, lock: &Place, run: RunId, output: &[u8]) -> Result<()> {
    let prunes = add_output(dir, lock, run, output)?;
    if prunes { prune(dir, lock, Some(run)) } else { Ok(()) }
}

/// Answers whether the file is due to be pruned.
fn add_output(dir: &Dir, lock: &Place, run: RunId, output: &[u8]) -> Result<bool> {
    let [_, file, _] = files(dir, lock);
    let written = add_line(&file, lines::of_output(run, output))?;
    Ok(passes_a_step(written))
}

pub fn add_error(dir: &Dir, lock: &Place, run: RunId, line: Vec<u8>) -> Result<()> {
    let written = add_line(&errors::file(dir, lock), line)?;
    if passes_a_step(written) { prune(dir, lock, Some(run)) } else { Ok(()) }
}

fn passes_a_step(written: std::ops::Range<u64>) -> bool {
    written.start / PRUNING_STEP != written.end / PRUNING_STEP
}

/// Lines are kept as they were written, with any keys of later releases.
fn prune(dir: &Dir, lock: &Place, running: Option<RunId>) -> Result<()> {
    let [history_file, output_file, error_file] = files(dir, lock);
    let log = history_file.read(side::read_whole)?;
    let (runs, run_lines): (Vec<_>, Vec<_>) = lines::runs(&log).unzip();
    let verdicts = history::which_are_kept(&runs);
    let kept_lines = run_lines.into_iter().zip(verdicts).filter(|(_, is_kept)| *is_kept);
    keep_only(&history_file, &log, kept_lines.map(|(line, _)| line))?;

    let runs = history::kept(runs);
    let log = error_file.read(side::read_whole)?;
    let kept_lines = errors::kept_lines(&log, runs.iter().map(PastRun::id).collect());
    keep_only(&error_file, &log, kept_lines.into_iter())?;

    let log = output_file.read(side::read_whole)?;
    if log.is_empty() {
        return Ok(());
    }
    let mut outputs = HashMap::new();
    for (output, line) in lines::outputs(&log) {
        outputs.entry(output.of).or_insert((output.bytes.len(), line));
    }
    let kept = history::with_kept_output(&runs, |run| Some(outputs.get(&run)?.0));
    keep_only(
        &output_file,
        &log,
        running.iter().chain(&kept).filter_map(|run| Some(outputs.get(run)?.1)),
    )
}

/// `kept` are lines of `log`, newest first.
fn keep_only<'a>(
    file: &SideFile,
    log: &[u8],
    kept: impl DoubleEndedIterator<Item = &'a [u8]>,
) -> Result<()> {
    let pruned = kept.rev().flat_map(|line| [line, b"\n"]).collect::<Vec<_>>().concat();
    if pruned.len() == log.len() { Ok(()) } else { file.replace(&pruned) }
}

/// Answers where in the file the line went.
fn add_line(log: &SideFile, mut line: Vec<u8>) -> Result<std::ops::Range<u64>> {
    line.push(b'\n');
    log.write(|file| {
        let file = file.writable()?;
        let end = end_of_lines(file)?;
        sys::write_at(file, &line, end)?;
        Ok(end..end + line.len() as u64)
    })
}

/// Where a new line belongs, unless the file is somebody's data.
fn end_of_lines(mut file: &File) -> io::Result<u64> {
    let length = file.seek(SeekFrom::End(0))?;
    if length == 0 {
        return Ok(0);
    }
    if length >= side::LONGEST {
        return Err(io::Error::other("it is full, and could not be pruned: delete it"));
    }
    let (mut start, mut last) = ([0; SIGNATURE.len()], [0]);
    sys::read_at(file, &mut start, 0)?;
    if start != SIGNATURE {
        side::read_whole(file)?;
    }
    sys::read_at(file, &mut last, length - 1)?;
    if last == *b"\n" {
        return Ok(length);
    }
    // Half a line that was left behind must not spoil the new one.
    sys::write_at(file, b"\n", length)?;
    Ok(length + 1)
}

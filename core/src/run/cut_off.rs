//! Waiting for a run that has lost its connection, and may not have stopped yet.
//!
//! The lock is let go between tries, so that this run can record its ending, which ends the wait.

use super::job::Job;
use crate::model::clock::Stopwatch;
use crate::store::CutOff;
use crate::warning::warn_if_terminal;

/// Each such run that has been found, and when. There may be one in each slot.
#[derive(Default)]
pub struct Sightings(Vec<(CutOff, Stopwatch)>);

impl Sightings {
    /// Whether `run` has had the time that it was promised.
    pub fn has_stopped(&mut self, run: CutOff, job: &Job) -> bool {
        if let Some((_, found)) = self.0.iter().find(|(seen, _)| *seen == run) {
            return found.elapsed() >= run.stops_within;
        }
        warn_if_terminal(format_args!(
            "the last run of \"{}\" has lost its lock, and is given {:.0?} to stop",
            job.name(),
            run.stops_within
        ));
        self.0.push((run, job.options.clock.stopwatch()));
        false
    }
}

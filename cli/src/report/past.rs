//! What each job of a survey has done: its runs, and the ticks that had none.

use std::collections::BTreeMap;
use std::time::Duration;

use joblock::host::{self, Gap};
use joblock::{Error, PastRun, State, Status, Timestamp};

use super::Survey;

pub struct Past<'a> {
    pub name: &'a str,
    /// Empty if the job was asked for by name, and its record cannot be read.
    pub slots: &'a [&'a Status],
    /// Newest first, with those that are still going on.
    pub runs: Vec<PastRun>,
}

impl Past<'_> {
    /// Each time that ticks were missed, oldest first.
    pub fn gaps(&self) -> Vec<Gap> {
        let Some(job) = self.slots.first() else { return Vec::new() };
        job.past_gaps().iter().copied().chain(job.gap()).collect()
    }

    pub fn ended_runs(&self) -> impl Iterator<Item = &PastRun> {
        self.runs.iter().filter(|run| run.status != State::Running)
    }
}

/// Visits the jobs one at a time, since all their runs together may be millions. Answers why some
/// histories could not be read; those jobs are visited with no runs. Runs from long before `since`
/// may be left out.
pub fn visit(
    survey: &Survey,
    since: Option<Timestamp>,
    mut each: impl FnMut(Past),
) -> joblock::Result<Vec<Error>> {
    let jobs: Vec<_> = slots_by_job(survey).into_iter().collect();
    let names: Vec<_> = jobs.iter().map(|(name, _)| *name).collect();
    let mut unreadable = Vec::new();
    host::visit_histories(&names, since, survey.options(), &mut |index, runs| {
        let (name, slots) = &jobs[index];
        let runs = runs.unwrap_or_else(|error| {
            unreadable.push(error);
            Vec::new()
        });
        each(Past { name, slots, runs });
    })?;
    Ok(unreadable)
}

/// A slot that is asked for by its own name counts as a job.
fn slots_by_job(survey: &Survey) -> BTreeMap<&str, Vec<&Status>> {
    let mut jobs: BTreeMap<_, Vec<_>> =
        survey.names().iter().map(|name| (name.as_str(), Vec::new())).collect();
    for row in &survey.rows {
        let is_named_slot = row.slot.is_some() && survey.names().contains(&row.name);
        let name = if is_named_slot { &row.name } else { row.job_name() };
        jobs.entry(name).or_default().push(row);
    }
    jobs
}

pub fn median(durations: &[Duration]) -> Option<Duration> {
    let mut sorted = durations.to_vec();
    sorted.sort();
    let upper = *sorted.get(sorted.len() / 2)?;
    Some((sorted[(sorted.len() - 1) / 2] + upper) / 2)
}

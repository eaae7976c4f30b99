//! Looking at jobs. Nothing here takes a lock or creates anything.

use std::collections::BTreeSet;

use crate::model::name;
use crate::model::record::Content;
use crate::model::status::slots;
use crate::side::history::{self, PastRun};
use crate::side::notes::{Details, Paused, Tally};
use crate::side::{Part, output};
use crate::store::{self, Holder, Look, Session};
use crate::warning::warn;
use crate::{Options, Result, State, Status};

const MOST_SLOTS: u32 = 1000;
/// How alike two names must be, from 0 to 1, for one to be a likely slip for the other.
const LIKENESS: f64 = 0.6;

/// Some jobs, and the store that they are in.
pub struct Survey {
    /// The directory, or the URL without its password.
    pub store: String,
    /// False for a directory that is not there.
    pub exists: bool,
    /// A status for each slot of each job.
    pub jobs: Vec<Result<Status>>,
    /// What is wrong, but hides no status.
    pub warnings: Vec<String>,
}

/// The status of one job. Looking takes no lock, so it never makes a real run skip.
///
/// A job with several slots has the alerts of them all, and the record of the first slot that has
/// an alert, or else that is running. [`statuses`] has each slot's own.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let options = joblock::Options::new().store(directory.path());
/// let status = joblock::status("backup", &options)?;
/// assert_eq!(status.status, joblock::State::Never);
/// assert!(status.alerts.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn status(name: &str, options: &Options) -> Result<Status> {
    status_of_each(&[name], options)?.remove(0)
}

/// The status of each named job, in the order given, at the cost of one visit to the store.
pub fn status_of_each(names: &[&str], options: &Options) -> Result<Vec<Result<Status>>> {
    let jobs = slots_of_each(&mut *open(names, options)?, names, options)?;
    let one_of =
        |slots: Vec<_>| Ok(slots::representative(slots.into_iter().collect::<Result<_>>()?));
    let statuses: Vec<Result<Status>> = jobs.into_iter().map(one_of).collect();
    for status in statuses.iter().flatten().filter(|status| status.status == State::Never) {
        for warning in &status.warnings {
            warn(warning);
        }
    }
    Ok(statuses)
}

/// The status of every job in the store, by name, after an error for each record that cannot be read.
pub fn statuses(options: &Options) -> Result<Vec<Result<Status>>> {
    list(&mut *open(&[], options)?, options)
}

/// [`statuses`], with a warning in place of each record that cannot be read.
pub fn readable_statuses(options: &Options) -> Result<Vec<Status>> {
    let mut readable = Vec::new();
    for status in statuses(options)? {
        match status {
            Ok(status) => readable.push(status),
            Err(error) => warn(error),
        }
    }
    Ok(readable)
}

/// The named jobs, or with no names all that the store has.
pub fn survey(names: &[&str], options: &Options) -> Result<Survey> {
    let mut session = open(names, options)?;
    let jobs = match names {
        [] => list(&mut *session, options)?,
        names => slots_of_each(&mut *session, names, options)?.into_iter().flatten().collect(),
    };
    let of_jobs = jobs.iter().flatten().flat_map(|status| status.warnings.iter().cloned());
    let warnings: BTreeSet<_> = session.warnings().into_iter().chain(of_jobs).collect();
    let warnings = warnings.into_iter().collect();
    Ok(Survey { store: session.place(), exists: session.exists(), jobs, warnings })
}

/// Like [`survey`], but also finds slots that are held and keep no record. That takes a look at each
/// of the thousand that there may be.
pub fn survey_every_slot(name: &str, options: &Options) -> Result<Survey> {
    let mut session = open(&[name], options)?;
    let jobs = every_slot(&mut *session, name, options)?;
    Ok(Survey { store: session.place(), exists: session.exists(), jobs, warnings: Vec::new() })
}

/// The job in the store that `name` is most likely a slip for.
pub fn nearest_name(name: &str, options: &Options) -> Option<String> {
    let likeness = |other: &str| {
        strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase())
    };
    let names = statuses(options).ok()?.into_iter().flatten().map(|job| job.name.clone());
    let scored = names.filter(|other| other != name).map(|other| (likeness(&other), other));
    scored.filter(|(score, _)| *score >= LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}

/// The job's runs that have ended, newest first: its last 100, and before those its last 20
/// failures and crashes. Each slot keeps that many.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let options = joblock::Options::new().store(directory.path());
/// let _ = joblock::with_lock("backup", &options, || Err::<(), _>("disk offline"))?;
/// let runs = joblock::history("backup", &options)?;
/// assert_eq!(runs[0].error.as_deref(), Some("disk offline"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn history(name: &str, options: &Options) -> Result<Vec<PastRun>> {
    let mut session = open(&[name], options)?;
    let slots = slot_names(&mut *session, name, options)?;
    let mut runs = Vec::new();
    for (slot, name) in &slots {
        let slot = Some(*slot).filter(|_| slots.len() > 1);
        runs.extend(runs_of(&mut *session, name)?.into_iter().map(|run| PastRun { slot, ..run }));
    }
    if slots.len() > 1 {
        runs.sort_by_key(|run| std::cmp::Reverse(run.started));
    }
    Ok(runs)
}

/// The latest output that is kept of the job, or that of the run with this number.
pub fn output(name: &str, run: Option<u64>, options: &Options) -> Result<Option<Vec<u8>>> {
    let mut session = open(&[name], options)?;
    let mut outputs = Vec::new();
    for (_, name) in slot_names(&mut *session, name, options)? {
        let history = runs_of(&mut *session, &name)?;
        let sides = session.load(&name, &[Part::Output]);
        outputs.extend(output::read(sides.bytes(Part::Output)?, &history, run));
    }
    Ok(outputs.into_iter().max_by_key(|(started, _)| *started).map(|(_, bytes)| bytes))
}

pub(crate) fn open(names: &[&str], options: &Options) -> Result<Box<dyn Session>> {
    for name in names {
        name::check(name)?;
    }
    store::choose(&Options { shared: None, ..options.clone() })?.open()
}

/// A job that has only ever been locked is not listed, even while it is held.
fn list(session: &mut dyn Session, options: &Options) -> Result<Vec<Result<Status>>> {
    let is_listed = |look: &Look| match look.content {
        Content::Blank | Content::Foreign => {
            look.holder == Holder::Erased
                || options.path.is_some()
                || look.sides.readable::<Paused>().is_some_and(|pause| pause.is_on(look.now))
        }
        _ => true,
    };
    let mut statuses = Vec::new();
    session.list(&Part::OF_A_STATUS, &mut |look| {
        if look.as_ref().map_or(true, is_listed) {
            statuses.push(look.and_then(|look| Status::judge(look, options)));
        }
    })?;
    slots::unite(statuses.iter_mut().flatten());
    statuses.sort_by_cached_key(|job| {
        job.as_ref()
            .ok()
            .map(|it| (it.slot.map_or(&*it.name, |_| it.job_name()).to_owned(), it.slot))
    });
    Ok(statuses)
}

fn judge(looks: Vec<Result<Look>>, options: &Options) -> Vec<Result<Status>> {
    looks.into_iter().map(|look| Status::judge(look?, options)).collect()
}

/// The status of every slot of each job.
pub(crate) fn slots_of_each(
    session: &mut dyn Session,
    names: &[&str],
    options: &Options,
) -> Result<Vec<Vec<Result<Status>>>> {
    let firsts = judge(session.look(names, &Part::OF_A_STATUS)?, options);
    let mut jobs = Vec::new();
    for (first, name) in firsts.into_iter().zip(names) {
        let others = other_slots(session, name, options)?;
        let others: Vec<_> = others.iter().map(|(_, name)| name.as_str()).collect();
        let mut slots = vec![first];
        if !others.is_empty() {
            slots.extend(judge(session.look(&others, &Part::OF_A_STATUS)?, options));
            slots::unite(slots.iter_mut().flatten());
        }
        jobs.push(slots);
    }
    Ok(jobs)
}

/// The number and the name of each slot that the job has used.
pub(crate) fn slot_names(
    session: &mut dyn Session,
    name: &str,
    options: &Options,
) -> Result<Vec<(u32, String)>> {
    Ok([(1, name.to_owned())].into_iter().chain(other_slots(session, name, options)?).collect())
}

/// The job's known slots, and any other that is held. A run that keeps no record leaves no sign of
/// its slot, and one that is still starting hides those above it.
pub(crate) fn every_slot(
    session: &mut dyn Session,
    name: &str,
    options: &Options,
) -> Result<Vec<Result<Status>>> {
    let mut slots = slots_of_each(session, &[name], options)?.remove(0);
    if options.path.is_some() || options.key.is_some() {
        return Ok(slots);
    }
    let numbers = (1..=MOST_SLOTS).skip(slots.len());
    let names: Vec<_> = numbers.clone().map(|slot| name::of_slot(name, slot)).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let is_held_as_a_slot = |look: &Look| match look.holder {
        Holder::Recorded => look.sides.readable::<Details>().is_some_and(|it| it.slot.is_some()),
        holder => holder.exists(),
    };
    for (slot, look) in numbers.zip(session.look(&names, &[Part::Details])?) {
        if let Some(look) = look.ok().filter(is_held_as_a_slot) {
            let mut status = Status::judge(look, options)?;
            status.slot = Some(slot);
            slots.push(Ok(status));
        }
    }
    Ok(slots)
}

/// A run takes the lowest free slot, so those that have been used leave no gap.
fn other_slots(
    session: &mut dyn Session,
    name: &str,
    options: &Options,
) -> Result<Vec<(u32, String)>> {
    if options.path.is_some() || options.key.is_some() {
        return Ok(Vec::new());
    }
    let is_a_slot = |(slot, name): &(u32, String)| {
        let details = session.load(name, &[Part::Details]).readable::<Details>();
        details.is_some_and(|details| details.slot == Some(*slot))
    };
    Ok((2..=MOST_SLOTS)
        .map(|slot| (slot, name::of_slot(name, slot)))
        .take_while(is_a_slot)
        .collect())
}

fn runs_of(session: &mut dyn Session, name: &str) -> Result<Vec<PastRun>> {
    let Look { content, holder, sides, .. } =
        session.look(&[name], &[Part::Tally, Part::History])?.remove(0)?;
    let latest = match content {
        // A holder that is not known may be the record's, just after it has written it.
        Content::Record(record) if matches!(holder, Holder::Nobody | Holder::Unrecorded) => {
            Some(record.unheld())
        }
        Content::Record(record) => Some(record),
        _ => None,
    };
    let tally = sides.readable::<Tally>().unwrap_or_default();
    let latest = latest.filter(|record| record.status != State::Running);
    let latest = latest.map(|record| PastRun::of(&record, tally.skipped_by(&record)));
    Ok(history::read(sides.bytes(Part::History)?, latest))
}

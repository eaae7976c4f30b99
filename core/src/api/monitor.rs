//! Looking at jobs. Nothing here takes a lock or creates anything.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{own_wrapper, slots};
use crate::model::content::Content;
use crate::model::history::{self, Output};
use crate::model::look::{Holder, Look};
use crate::model::name;
use crate::model::notes::NoteKind;
use crate::model::status::slots::{representative, unite};
use crate::store::{self, Session, Store};
use crate::warning::warn;
use crate::{Options, PastRun, Result, State, Status, Timestamp};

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
    /// Where else the caller has jobs.
    pub notices: Vec<String>,
    /// Why runs cannot be recorded there.
    pub faults: Vec<String>,
    /// The jobs of this store whose wrapper this process runs under.
    pub own_wrappers: Vec<String>,
}

impl Survey {
    /// What its `store` would be, without connecting to that.
    pub fn store_for(options: &Options) -> Result<String> {
        Ok(store(&[], options)?.place())
    }

    fn of(store: &dyn Store, jobs: Vec<Result<Status>>) -> Self {
        let of_jobs = jobs.iter().flatten().flat_map(|status| status.warnings.iter().cloned());
        let warnings: BTreeSet<_> = store.warnings().into_iter().chain(of_jobs).collect();
        let names: Vec<_> = jobs.iter().flatten().map(|status| status.name.as_str()).collect();
        Self {
            store: store.place(),
            exists: store.exists(),
            warnings: warnings.into_iter().collect(),
            notices: store.notices(),
            faults: store.faults(&names),
            own_wrappers: own_wrapper::jobs_in(store),
            jobs,
        }
    }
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
    let jobs = slots::statuses(&mut *store(names, options)?.open()?, names, options)?;
    let one_of = |slots: Vec<_>| Ok(representative(slots.into_iter().collect::<Result<_>>()?));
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
    list(&mut *store(&[], options)?.open()?, options)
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
    survey_in(&*store(names, options)?, names, options)
}

pub(super) fn survey_in(store: &dyn Store, names: &[&str], options: &Options) -> Result<Survey> {
    let mut session = store.open()?;
    let jobs = match names {
        [] => list(&mut *session, options)?,
        names => slots::statuses(&mut *session, names, options)?.into_iter().flatten().collect(),
    };
    Ok(Survey::of(store, jobs))
}

/// Like [`survey`], but also finds slots that are held and keep no record. That takes a look at each
/// of the thousand that there may be.
pub fn survey_every_slot(name: &str, options: &Options) -> Result<Survey> {
    let store = store(&[name], options)?;
    let jobs = slots::statuses_of_all_held(&mut *store.open()?, name, options)?;
    Ok(Survey::of(&*store, jobs))
}

/// The job in the store that `name` is most likely a slip for.
pub fn nearest_name(name: &str, options: &Options) -> Option<String> {
    let likeness = |other: &str| match name::bare(other) {
        Some(bare) if bare == name => 1.0,
        _ => strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase()),
    };
    let names = statuses(options).ok()?.into_iter().flatten().map(|job| job.name.clone());
    let scored = names.filter(|other| other != name).map(|other| (likeness(&other), other));
    scored.filter(|(score, _)| *score >= LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}

/// The job's runs that have ended, newest first: its last 100 or those of 48 hours, whichever is
/// more, up to 3,000; and before those its last 20 failures and crashes. Each slot keeps that many.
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
    history_in(&*store(&[name], options)?, name, options)
}

pub(super) fn history_in(store: &dyn Store, name: &str, options: &Options) -> Result<Vec<PastRun>> {
    let mut session = store.open()?;
    let slots = slots::of(&mut *session, name, options)?;
    let mut runs = runs_of_job(&mut *session, slots, None)?;
    runs.retain(|run| run.status != State::Running);
    Ok(runs)
}

/// Gives `each` the place in `names` and the [`history`] of one job after another, on one visit to
/// the store. The runs that are still going on are there too. Runs from long before `since` may be
/// left out.
pub fn visit_histories(
    names: &[&str],
    since: Option<Timestamp>,
    options: &Options,
    each: &mut dyn FnMut(usize, Result<Vec<PastRun>>),
) -> Result<()> {
    let mut session = store(&[], options)?.open()?;
    for (index, slots) in slots::of_each(&mut *session, names, options)?.into_iter().enumerate() {
        each(index, runs_of_job(&mut *session, slots, since));
    }
    Ok(())
}

/// The latest output that is kept of the job, or that of the run with this number. For a wrapper's
/// run that is going on or has crashed, it is what had been printed a moment before.
pub fn output(name: &str, run: Option<u64>, options: &Options) -> Result<Option<Vec<u8>>> {
    Ok(output_of_run(name, run, options)?.map(|output| output.bytes))
}

/// Like [`output`], and says which run it is from.
pub fn output_of_run(name: &str, run: Option<u64>, options: &Options) -> Result<Option<Output>> {
    let mut session = store(&[name], options)?.open()?;
    let mut found = Vec::new();
    for (_, look) in slots::of(&mut *session, name, options)? {
        let look = look?;
        let (runs, outputs) = (runs_of(&mut *session, &look, None)?, session.outputs(&look.name)?);
        let output_of = |id| outputs.iter().find(|output| output.of == id);
        let mut kept = history::with_kept_output(&runs, |id| Some(output_of(id)?.bytes.len()));
        // A run that is going on is in no history yet.
        let running = look.content.record().filter(|record| record.status == State::Running);
        if let Some(so_far) = running.and_then(|record| output_of((record.run, record.started))) {
            kept.insert(0, so_far.of);
        }
        let wanted = kept.into_iter().find(|(number, _)| run.is_none() || *number == run);
        found.extend(wanted.and_then(output_of).cloned());
    }
    Ok(found.into_iter().max_by_key(|output| output.of.1))
}

/// The statements that create or upgrade a database's tables, and let `users` run jobs and
/// `monitors` look at them. With no `users`, they are for the URL's own. It does not connect.
pub fn schema(users: &[String], monitors: &[String], options: &Options) -> Result<String> {
    store(&[], options)?.schema(users, monitors)
}

/// The store, once these names are known to be good.
pub(super) fn store(names: &[&str], options: &Options) -> Result<Arc<dyn Store>> {
    for name in names {
        name::check(name)?;
    }
    store::choose(&Options { shared: None, ..options.clone() })
}

fn list(session: &mut dyn Session, options: &Options) -> Result<Vec<Result<Status>>> {
    let mut statuses = Vec::new();
    session.list(&mut |look| {
        if options.path.is_some() || look.as_ref().map_or(true, is_listed) {
            statuses.push(look.and_then(|look| Status::judge(look, options)));
        }
    })?;
    unite(statuses.iter_mut().flatten());
    statuses.sort_by_cached_key(|job| {
        let job = job.as_ref().ok()?;
        let name = if job.slot.is_some() { job.job_name() } else { &job.name };
        Some((name.to_owned(), job.slot))
    });
    Ok(statuses)
}

/// A job that has only ever been locked is not listed, even while it is held.
fn is_listed(look: &Look) -> bool {
    let notes = &look.notes;
    !matches!(look.content, Content::Blank | Content::Foreign)
        || look.holder == Holder::Erased
        || notes.declaration.is_some()
        || notes.pause.as_ref().is_some_and(|pause| pause.is_on(look.now))
        || notes.error_among(&[NoteKind::Pause, NoteKind::Declaration]).is_some()
        || notes.tally.as_ref().is_some_and(|tally| tally.held_back_after(None) > 0)
}

/// Newest first, with those that are going on.
fn runs_of_job(
    session: &mut dyn Session,
    slots: slots::Slots,
    since: Option<Timestamp>,
) -> Result<Vec<PastRun>> {
    let has_slots = slots.len() > 1;
    let mut runs = Vec::new();
    for (slot, look) in slots {
        let (slot, look) = (has_slots.then_some(slot), look?);
        let own = present_run(&look).into_iter().chain(runs_of(session, &look, since)?);
        runs.extend(own.map(|run| PastRun { slot, ..run }));
    }
    if has_slots {
        runs.sort_by_key(|run| std::cmp::Reverse(run.started));
    }
    Ok(runs)
}

fn present_run(look: &Look) -> Option<PastRun> {
    let record = look.content.record().filter(|record| record.status == State::Running)?;
    let is_held = matches!(look.holder, Holder::Recorded | Holder::Unseen);
    is_held.then(|| PastRun::of(record, look.notes.skipped_by(record)))
}

/// A crash gets into the history only when the next run starts, so the record counts too.
fn runs_of(
    session: &mut dyn Session,
    look: &Look,
    since: Option<Timestamp>,
) -> Result<Vec<PastRun>> {
    let mut runs = session.history_since(&look.name, since)?;
    let Some(mut latest) = look.content.record().cloned() else { return Ok(history::kept(runs)) };
    // A holder that is not known may be the record's, just after it has written it.
    if matches!(look.holder, Holder::Nobody | Holder::Unrecorded) {
        latest = latest.unheld();
    }
    let latest = PastRun::of(&latest, look.notes.skipped_by(&latest));
    let is_logged = |run: &PastRun| run.id() == latest.id() && run.status == latest.status;
    if latest.status != State::Running && !runs.iter().any(is_logged) {
        runs.insert(0, latest);
    }
    Ok(history::kept(runs))
}

//! Storing what is expected of a job: by `declare`, at a start, and after a refusal.

use jiff::Timestamp;

use super::job::Job;
use crate::model::clock::to_the_millisecond;
use crate::model::declaration::{Declaration, Gap, GivenSchedule};
use crate::model::due;
use crate::model::limits::Limits;
use crate::model::look::Look;
use crate::model::notes::Notes;
use crate::store::Session;
use crate::{Record, Result};

/// Stores the job's limits and schedule, and that it exists, without its lock.
pub fn declare(job: &Job, given: &GivenSchedule, session: &mut dyn Session) -> Result<()> {
    // In a directory, a job is listed once it has a declaration. So that comes last.
    store_limits(job.name(), Limits::given_in(&job.options), session)?;
    store(job.name(), given, None, session)
}

/// A refused run stores what it was given, or a job that never gets in could raise no alert.
pub fn after_refusal(
    job: &Job,
    given: &GivenSchedule,
    look: &Look,
    session: &mut dyn Session,
) -> Result<()> {
    let limits = Limits::given_in(&job.options);
    let (record, notes) = (look.content.record(), &look.notes);
    let recorded = record.map(Record::limits).unwrap_or_default();
    let stored = notes.limits.unwrap_or_default().over(recorded);
    if limits.over(stored) != stored {
        store_limits(job.name(), limits, session)?;
    }
    let is_unlisted = record.is_none() && notes.declaration.is_none();
    if is_news(given, notes, look.now) || (is_unlisted && !limits.is_empty()) {
        store(job.name(), given, None, session)?;
    }
    Ok(())
}

/// A start stores what it was given, and notes the ticks that were missed since the `previous` run.
pub fn after_start(
    job: &Job,
    given: &GivenSchedule,
    (previous, notes, now): (&Record, &Notes, Timestamp),
    session: &mut dyn Session,
) -> Result<()> {
    let gap = match &notes.declaration {
        Some(declared) => gap_before(job, declared, (previous, notes, now), session)?,
        None => None,
    };
    if gap.is_some() || is_news(given, notes, now) {
        store(job.name(), given, gap, session)?;
    }
    Ok(())
}

fn gap_before(
    job: &Job,
    declared: &Declaration,
    (previous, notes, now): (&Record, &Notes, Timestamp),
    session: &mut dyn Session,
) -> Result<Option<Gap>> {
    if declared.gap(due::accounted_after(previous, notes), now).is_none() {
        return Ok(None);
    }
    // Only now is it worth reading the notes and the slots that a start does not need.
    let names: Vec<_> = job.wanted.names.iter().map(String::as_str).collect();
    let (now, mut accounted, mut paused) = (to_the_millisecond(now), None, false);
    for look in session.look(&names)?.into_iter().flatten() {
        let is_own = look.content.record().is_some_and(|record| record.started == Some(now));
        let tally = look.notes.tally.as_ref();
        paused |= tally.is_some_and(|tally| tally.held_back_after(previous.run) > 0);
        accounted = accounted.max(match is_own {
            true => due::accounted_after(
                previous,
                &Notes { period: notes.period.clone(), ..look.notes },
            ),
            false => due::accounted_in(&look),
        });
    }
    Ok(declared.gap(accounted, now).map(|gap| Gap { ended: Some(now), paused, ..gap }))
}

fn is_news(given: &GivenSchedule, notes: &Notes, now: Timestamp) -> bool {
    match &notes.declaration {
        Some(stored) => stored.clone().with(given, now) != *stored,
        None => given.declares(),
    }
}

pub fn store(
    name: &str,
    given: &GivenSchedule,
    gap: Option<Gap>,
    session: &mut dyn Session,
) -> Result<()> {
    session.change_note(name, |stored: Option<Declaration>, now| {
        let declaration = stored.unwrap_or_else(|| Declaration::new(now)).with(given, now);
        Some(match gap {
            Some(gap) => declaration.with_gap(gap),
            None => declaration,
        })
    })
}

/// Notes the limits of the lock `name`, over any that are noted already.
pub fn store_limits(name: &str, limits: Limits, session: &mut dyn Session) -> Result<()> {
    if limits.is_empty() {
        return Ok(());
    }
    session
        .change_note(name, |noted: Option<Limits>, _| Some(limits.over(noted.unwrap_or_default())))
}

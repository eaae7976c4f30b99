//! A run that does not start: why, and what it leaves behind.

use std::time::Duration;

use super::Job;
use crate::model::period::{Due, UsedPeriod};
use crate::model::record::Content;
use crate::side::notes::{Paused, Tally};
use crate::side::{self, Part};
use crate::store::{Holder, Look, Session};
use crate::{Alert, Record, Refusal, Result, Status, wrapper};

/// How long a refused `once_per` run gives the winner to store its period.
const PERIOD_TIME: Duration = Duration::from_secs(1);
/// On a loaded host, a winner may be kept from the CPU for this long.
const STARTING_TIME: Duration = Duration::from_millis(200);
const PARTS: [Part; 5] = [Part::Period, Part::Details, Part::Tally, Part::Pause, Part::PauseOfAll];

pub fn look(session: &mut dyn Session, name: &str) -> Result<Look> {
    session.look(&[name], &PARTS)?.remove(0)
}

pub fn look_at_holder(session: &mut dyn Session, name: &str) -> Result<Look> {
    session.look_at_busy(name, &PARTS)
}

/// The refusal that a look gives reason for. A period that cannot be read gives none: that is
/// left to be decided under the lock.
pub fn reason_in(look: &Look, due: Option<&Due>) -> Result<Option<Refusal>> {
    if Paused::of(&look.sides).is_some_and(|pause| pause.is_on(look.now)) {
        return Ok(Some(Refusal::Paused));
    }
    let (Some(due), Some(used)) = (due, look.sides.readable::<UsedPeriod>()) else {
        return Ok(None);
    };
    let latest = match &look.content {
        Content::Record(record) if look.holder == Holder::Recorded => record.clone(),
        Content::Record(record) => record.clone().unheld(),
        _ => Record::default(),
    };
    let is_too_soon =
        !due.is_implausible(&used, look.now) && due.is_too_soon(&look.name, &used, &latest)?;
    Ok(is_too_soon.then_some(Refusal::TooSoon))
}

/// How long to go on trying, for the sake of a better answer than this look would give. Until the
/// winner has written its record the holder is unknown, and until it has stored its period the
/// refusal is not "too soon". Meanwhile the lock may also come free.
pub fn time_to_explain(job: &Job, look: &Look, session: &dyn Session) -> Duration {
    let has_period = job.options.once_per.is_some();
    let is_young = |record: &Record| {
        record
            .started
            .is_some_and(|time| look.now.duration_since(time).unsigned_abs() < PERIOD_TIME)
    };
    match (look.holder, &look.content) {
        _ if job.options.only_locks() => Duration::ZERO,
        (Holder::Unknown | Holder::Starting, _) if has_period => PERIOD_TIME,
        (Holder::Starting, _) => session.recording_time().max(STARTING_TIME),
        (Holder::Unknown, _) => session.recording_time(),
        (Holder::Recorded, Content::Record(record)) if has_period && is_young(record) => {
            PERIOD_TIME
        }
        _ => Duration::ZERO,
    }
}

/// The last word on a new run: an error if its own wrapper is in its way, and else its status.
pub fn refuse_run(
    job: &Job,
    refusal: Refusal,
    mut look: Look,
    session: &mut dyn Session,
) -> Result<Status> {
    wrapper::refuse_own_lock(job, session, &look)?;
    if refusal == Refusal::Busy && !job.options.only_locks() {
        count_skip(session, &mut look);
    }
    let first = Status::of_refusal(look, refusal, &job.options)?;
    if refusal == Refusal::Busy && !first.alerts.contains(&Alert::Stalled) {
        return Ok(stalled_slot(job, session).unwrap_or(first));
    }
    Ok(first)
}

/// Of the holders of a job's other slots, one that is stalled is the one to name.
fn stalled_slot(job: &Job, session: &mut dyn Session) -> Option<Status> {
    let others: Vec<_> = job.wanted.names.iter().skip(1).map(String::as_str).collect();
    if others.is_empty() || job.options.only_locks() {
        return None;
    }
    let looks = session.look(&others, &Part::OF_A_STATUS).ok()?.into_iter().flatten();
    let mut slots = looks.flat_map(|look| Status::of_refusal(look, Refusal::Busy, &job.options));
    slots.find(|slot| slot.alerts.contains(&Alert::Stalled))
}

/// A run that may not write to the store goes uncounted.
fn count_skip(session: &mut dyn Session, look: &mut Look) {
    let Content::Record(record) = &look.content else { return };
    let holder = (look.holder == Holder::Recorded).then_some(record);
    let counted = side::update(session, &look.name, |tally: Option<Tally>| {
        let mut tally = tally.unwrap_or_default();
        tally.count_skip(holder);
        Some(tally)
    });
    if counted.is_ok() {
        look.sides.0.retain(|(part, _)| *part != Part::Tally);
        look.sides.0.extend(session.load(&look.name, &[Part::Tally]).0);
    }
}

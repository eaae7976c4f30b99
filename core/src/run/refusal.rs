//! A run that does not start: why, and what it leaves behind.

use std::time::Duration;

use super::job::Job;
use super::stall;
use crate::model::look::{Holder, Look};
use crate::model::notes::Tally;
use crate::model::used_period::{UsedPeriod, WantedPeriod};
use crate::store::Session;
use crate::{Alert, PastRun, Record, Refusal, Result, State, Status};

/// How long a refused `once_per` run gives the winner to store its period.
const PERIOD_TIME: Duration = Duration::from_secs(1);
/// On a loaded host, a winner may be kept from the CPU for this long.
const STARTING_TIME: Duration = Duration::from_millis(200);

/// The refusal that a look gives reason for. What cannot be read gives none: that is left to be
/// decided under the lock, since `fail_open` would take an error here as leave to run without it.
pub fn reason_in(
    job: &Job,
    look: &Look,
    wanted: Option<&WantedPeriod>,
    session: &mut dyn Session,
) -> Result<Option<Refusal>> {
    if job.is_paused(&look.notes, look.now) {
        return Ok(Some(Refusal::Paused));
    }
    let (Some(wanted), Some(used)) = (wanted, &look.notes.period) else { return Ok(None) };
    let latest = look.content.record().cloned().unwrap_or_default();
    let latest = if look.holder == Holder::Recorded { latest } else { latest.unheld() };
    let history = || Ok(session.history(&look.name).unwrap_or_default());
    let is_too_soon = !wanted.is_implausible(used, look.now)
        && is_too_soon(&look.name, wanted, used, &latest, history)?;
    Ok(is_too_soon.then_some(Refusal::TooSoon))
}

/// Whether the wanted period has had its run. `latest` is the job's record, and `history` reads its
/// past runs.
pub fn is_too_soon(
    name: &str,
    wanted: &WantedPeriod,
    used: &UsedPeriod,
    latest: &Record,
    history: impl FnOnce() -> Result<Vec<PastRun>>,
) -> Result<bool> {
    let is_too_soon = wanted.is_too_soon(name, used, latest)?;
    let is_record_whole = latest.first_started.is_some() && latest.first_started <= used.started;
    if is_too_soon || is_record_whole || !wanted.includes(used.at) {
        return Ok(is_too_soon);
    }
    // This is a retry, but a record that was deleted may have had a success that ended the retries.
    let success = history()?.into_iter().find(|run| run.status == State::Complete);
    let last_success = latest.last_success.max(success.and_then(|run| run.finished));
    wanted.is_too_soon(name, used, &Record { last_success, ..latest.clone() })
}

/// How long to go on trying, for the sake of a better answer than this look would give. Until the
/// winner has written its record the holder is unknown, and until it has stored its period the
/// refusal is not "too soon". Meanwhile the lock may also come free.
pub fn time_to_explain(job: &Job, look: &Look) -> Duration {
    let has_period = job.options.once_per.is_some();
    let is_young = |record: &Record| {
        let age = record.started.map(|time| look.now.duration_since(time).unsigned_abs());
        age.is_some_and(|age| age < PERIOD_TIME)
    };
    match look.holder {
        _ if job.options.only_locks() => Duration::ZERO,
        Holder::Unknown | Holder::Starting if has_period => PERIOD_TIME,
        Holder::Starting => job.store.recording_time().max(STARTING_TIME),
        Holder::Unknown => job.store.recording_time(),
        _ if has_period && look.record_of_holder().is_some_and(is_young) => PERIOD_TIME,
        _ => Duration::ZERO,
    }
}

/// Counts a new run that has been refused, and answers its status.
pub fn refuse_run(
    job: &Job,
    refusal: Refusal,
    mut look: Look,
    session: &mut dyn Session,
) -> Result<Status> {
    if !job.options.only_locks() {
        count(refusal, &mut look, session);
        note_default_stall(job, refusal, &mut look, session);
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
    let mut looks: Vec<_> = session.look(&others).ok()?.into_iter().flatten().collect();
    for look in &mut looks {
        note_default_stall(job, Refusal::Busy, look, session);
    }
    let mut slots =
        looks.into_iter().flat_map(|look| Status::of_refusal(look, Refusal::Busy, &job.options));
    slots.find(|slot| slot.alerts.contains(&Alert::Stalled))
}

/// A run that may not write to the store leaves this to the next that may.
fn note_default_stall(job: &Job, refusal: Refusal, look: &mut Look, session: &mut dyn Session) {
    if refusal == Refusal::Busy && job.options.stalled_after.is_none() {
        let _ = stall::note_default(look, session);
    }
}

/// A run that may not write to the store goes uncounted. So does one that is too soon, which is how
/// most hosts fare in each period.
fn count(refusal: Refusal, look: &mut Look, session: &mut dyn Session) {
    let record = look.content.record();
    if refusal == Refusal::TooSoon || (refusal == Refusal::Busy && record.is_none()) {
        return;
    }
    let mut counted = None;
    let changed = session.change_note(&look.name, |tally: Option<Tally>, now| {
        let mut tally = tally.unwrap_or_default();
        match refusal {
            Refusal::Paused => tally.count_held_back(record.and_then(|record| record.run)),
            _ => tally.count_skip(look.record_of_holder(), now),
        }
        counted = Some(tally);
        counted.clone()
    });
    if changed.is_ok() {
        look.notes.tally = counted;
    }
}

//! Finding a job's slots.

use crate::model::look::{Holder, Look};
use crate::model::name::{self, MOST_SLOTS};
use crate::model::status::slots::unite;
use crate::store::Session;
use crate::{Options, Result, Status};

/// A look at each slot of a job, with its number. The first is always there.
pub type Slots = Vec<(u32, Result<Look>)>;

/// The slots of each job that have a record.
pub fn of_each(session: &mut dyn Session, names: &[&str], options: &Options) -> Result<Vec<Slots>> {
    if is_one_lock(options) {
        return Ok(session.look(names)?.into_iter().map(|look| vec![(1, look)]).collect());
    }
    let pairs: Vec<_> =
        names.iter().flat_map(|name| [1, 2].map(|slot| name::of_slot(name, slot))).collect();
    let mut looks =
        session.look(&pairs.iter().map(String::as_str).collect::<Vec<_>>())?.into_iter();
    let mut jobs = Vec::new();
    for name in names {
        let (Some(first), Some(second)) = (looks.next(), looks.next()) else { break };
        // Format 1 said so only in the slots themselves.
        let has_slots = first.as_ref().is_ok_and(|first| first.notes.tells_of_slots())
            || second.is_ok_and(|second| is_recorded_as_slot(&second));
        let others =
            if has_slots { others(session, name, is_recorded_as_slot)? } else { Vec::new() };
        jobs.push([(1, first)].into_iter().chain(others).collect());
    }
    Ok(jobs)
}

pub fn of(session: &mut dyn Session, name: &str, options: &Options) -> Result<Slots> {
    Ok(of_each(session, &[name], options)?.remove(0))
}

/// The status of each slot of each job.
pub fn statuses(
    session: &mut dyn Session,
    names: &[&str],
    options: &Options,
) -> Result<Vec<Vec<Result<Status>>>> {
    Ok(of_each(session, names, options)?.into_iter().map(|slots| judge(slots, options)).collect())
}

/// Like [`statuses`], but also those that are held by a run that keeps no record.
pub fn statuses_of_all_held(
    session: &mut dyn Session,
    name: &str,
    options: &Options,
) -> Result<Vec<Result<Status>>> {
    let mut slots = vec![(1, session.look(&[name])?.remove(0))];
    if !is_one_lock(options) {
        slots.extend(others(session, name, |look| {
            is_recorded_as_slot(look) || look.has_unrecorded_holder()
        })?);
    }
    Ok(judge(slots, options))
}

pub fn is_recorded_as_slot(look: &Look) -> bool {
    look.content.record().is_some_and(|record| record.slot.is_some())
}

pub fn is_one_lock(options: &Options) -> bool {
    options.path.is_some() || options.key.is_some()
}

/// Any slot may have been forgotten or deleted, so this looks at all that there can be.
fn others(session: &mut dyn Session, name: &str, is_wanted: fn(&Look) -> bool) -> Result<Slots> {
    let names: Vec<_> = (2..=MOST_SLOTS).map(|slot| name::of_slot(name, slot)).collect();
    let looks = session.look(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
    let is_shown =
        |look: &Look| is_wanted(look) || look.content.is_damaged() || look.holder == Holder::Erased;
    Ok((2..).zip(looks).filter(|(_, look)| look.as_ref().map_or(true, is_shown)).collect())
}

fn judge(slots: Slots, options: &Options) -> Vec<Result<Status>> {
    let judge = |(slot, look): (u32, Result<Look>)| {
        let status = Status::judge(look?, options)?;
        Ok(if slot > 1 { status.in_slot(slot) } else { status })
    };
    let mut statuses: Vec<_> = slots.into_iter().map(judge).collect();
    unite(statuses.iter_mut().flatten());
    statuses
}

//! The slots of a job, which have a record each but are one job to the operator.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{Alert, Status};
use crate::State;
use crate::model::name;

impl Status {
    /// The job that this is a slot of, or else its own name.
    #[doc(hidden)]
    pub fn job_name(&self) -> &str {
        name::job_of(&self.lock_name, self.slot)
    }

    /// For a slot whose holder keeps no record to say so.
    pub(crate) fn in_slot(mut self, slot: u32) -> Self {
        self.record.slot = Some(slot);
        self
    }

    fn latest_failure(&self) -> Option<Timestamp> {
        self.last_failure.or(self.started).filter(|_| self.alerts.contains(&Alert::Failed))
    }
}

/// Has `failed`, `overdue` and `missed` follow the newest ending, success and start among each
/// job's slots. A crash has no known time, so it stays an alert of its own slot.
pub fn unite<'a>(statuses: impl Iterator<Item = &'a mut Status>) {
    let mut statuses: Vec<_> = statuses.collect();
    if statuses.iter().all(|status| status.slot.is_none()) {
        return;
    }
    statuses.sort_by_key(|status| status.slot);
    let mut jobs: HashMap<String, Vec<&mut Status>> = HashMap::new();
    for status in statuses {
        jobs.entry(status.job_name().to_owned()).or_default().push(status);
    }
    for slots in jobs.values_mut().filter(|slots| slots.iter().any(|it| it.slot.is_some())) {
        unite_one_job(slots);
    }
}

fn unite_one_job(slots: &mut [&mut Status]) {
    let last_success = slots.iter().filter_map(|slot| slot.last_success).max();
    slots[0].accounted = slots.iter().filter_map(|slot| slot.accounted).max();
    slots[0].read_schedule();
    let first = slots[0].clone();
    let is_overdue = match last_success.zip(first.overdue_after) {
        Some((success, limit)) => first.age(success) > limit,
        None => first.alerts.contains(&Alert::Overdue),
    };
    for (index, slot) in slots.iter_mut().enumerate() {
        let has_failed = slot.latest_failure().is_some_and(|time| Some(time) >= last_success);
        let own = std::mem::take(&mut slot.alerts);
        slot.alerts.extend(Alert::ALL.into_iter().filter(|alert| match alert {
            Alert::Failed => has_failed,
            Alert::Overdue => is_overdue && index == 0,
            Alert::Missed => first.deserves(Alert::Missed) && index == 0,
            Alert::Crashed | Alert::Stalled => own.contains(alert),
        }));
        if !has_failed && slot.status != State::Crashed {
            slot.record.failing_since = None;
        }
        slot.record.slot.get_or_insert(1);
        if index > 0 {
            (slot.missed_since, slot.next_due) = (None, first.next_due);
        }
        slot.paused = first.paused;
        slot.paused_name.clone_from(&first.paused_name);
        slot.paused_until = first.paused_until;
        slot.pause_reason.clone_from(&first.pause_reason);
        slot.paused_by.clone_from(&first.paused_by);
    }
}

/// The one status that stands for a job: the first slot that wants attention, else the first that
/// is running, else the first.
pub fn representative(mut slots: Vec<Status>) -> Status {
    let alerts =
        Alert::ALL.into_iter().filter(|it| slots.iter().any(|slot| slot.alerts.contains(it)));
    let alerts = alerts.collect();
    let index = (slots.iter().position(|slot| !slot.alerts.is_empty()))
        .or_else(|| slots.iter().position(|slot| slot.status == State::Running));
    let (name, skipped, held_back) = (slots[0].name.clone(), slots[0].skipped, slots[0].held_back);
    let first = slots[0].clone();
    let mut status = Status {
        alerts,
        skipped,
        held_back,
        schedule: first.schedule,
        grace: first.grace,
        zone: first.zone,
        next_due: first.next_due,
        missed_since: first.missed_since,
        declaration: first.declaration,
        accounted: first.accounted,
        ..slots.swap_remove(index.unwrap_or(0))
    };
    status.record.name = name;
    status
}

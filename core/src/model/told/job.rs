//! One job's part of a ledger: when an alert begins, when it ends, and what came and went.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, Notice, Policy};
use crate::{Alert, PastRun, State, Status};

/// So much of an error is kept for the message.
const ERROR_LENGTH: usize = 300;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobLedger {
    #[serde(rename = "alerts", skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<Entry>,
    /// A success. The failures before it have been accounted for.
    #[serde(skip_serializing_if = "Option::is_none")]
    failures_until: Option<Timestamp>,
    /// The first tick of the latest gap that has been accounted for.
    #[serde(skip_serializing_if = "Option::is_none")]
    misses_until: Option<Timestamp>,
}

impl JobLedger {
    /// `first_pass` is the channel's.
    pub fn update(
        &mut self,
        slots: &[&Status],
        first_pass: Timestamp,
        policy: Policy,
        history: impl FnOnce() -> Vec<PastRun>,
    ) {
        let mut failures_have_ended = false;
        for entry in self.entries.iter_mut().filter(|entry| !entry.is_over) {
            entry.is_over = !lasts(entry, slots);
            failures_have_ended |= entry.is_over && entry.is_of_failures();
        }
        self.add_past_failures(slots, first_pass, policy, failures_have_ended, history);
        self.add_past_misses(slots, first_pass);
        self.merge_what_passed();
        for entry in present(slots, policy) {
            if self.entries.iter().any(|known| !known.is_over && known.is_same_as(&entry)) {
                continue;
            }
            if entry.is_of_failures() {
                self.failures_until = self.failures_until.max(last_success(slots));
            }
            if entry.alert == Some(Alert::Missed) {
                self.misses_until = self.misses_until.max(entry.episode);
            }
            self.entries.reserve_exact(1);
            self.entries.push(entry);
        }
    }

    /// Marks the entries that are due, and answers what there is to say of them.
    pub fn notices<'a>(
        &mut self,
        name: &str,
        slots: &[&'a Status],
        now: Timestamp,
        remind: Duration,
    ) -> Vec<Notice<'a>> {
        let is_told_outage = |it: &Entry| it.is_of_failures() && it.told.is_some() && !it.is_over;
        let outage_is_told = self.entries.iter().any(is_told_outage);
        let is_paused = slots.iter().any(|slot| slot.is_paused());
        let mut notices = Vec::new();
        for entry in &mut self.entries {
            let waits = is_paused && entry.alert == Some(Alert::Missed) && !entry.is_over;
            entry.due = entry.change(now, remind).filter(|_| !waits);
            if let Some(change) = entry.due {
                let is_sequel = outage_is_told && entry.is_of_failures();
                let (name, status) = (name.to_owned(), slot_of(entry, slots));
                notices.push(Notice { name, change, entry: entry.clone(), status, is_sequel });
            }
        }
        notices
    }

    pub fn is_worth_keeping(&self, slots: &[&Status]) -> bool {
        let has_marks = self.failures_until.is_some() || self.misses_until.is_some();
        !self.entries.is_empty() || (has_marks && !slots.is_empty())
    }

    /// Looks for failures that a success has ended since the last pass.
    fn add_past_failures(
        &mut self,
        slots: &[&Status],
        first_pass: Timestamp,
        policy: Policy,
        first_are_known: bool,
        history: impl FnOnce() -> Vec<PastRun>,
    ) {
        let from = self.failures_until.unwrap_or(first_pass).max(first_pass);
        let Some(until) = last_success(slots).filter(|&success| success > from) else { return };
        let last_failure = slots.iter().filter_map(|slot| slot.last_failure).max();
        if !first_are_known && last_failure <= Some(from) {
            return;
        }
        let accounted = self.failures_until.replace(until);

        let time_of = |run: &PastRun| run.finished.or(run.started);
        let is_still_an_alert = |run: &PastRun| {
            slots.iter().any(|slot| slot.status == State::Crashed && slot.started == run.started)
        };
        let mut runs = history();
        runs.retain(|run| accounted < time_of(run) && time_of(run) <= Some(until));
        runs.retain(|run| !is_still_an_alert(run));
        runs.sort_by_key(|run| (time_of(run), run.run));
        for (index, outage) in runs.split(|run| run.status == State::Complete).enumerate() {
            let is_news = outage.last().is_some_and(|last| time_of(last) > Some(first_pass));
            if index == 0 && first_are_known {
                self.describe_untold(outage);
            } else if is_news && outage.len() as u64 >= policy.failures {
                self.entries.push(of_outage(outage));
            }
        }

        // A daemon's failures are not runs, so no history has them.
        let is_unlisted =
            runs.iter().all(|run| run.status == State::Complete || time_of(run) <= Some(from));
        if is_unlisted && !first_are_known && policy.failures == 1 && last_failure <= Some(until) {
            self.entries.push(Entry { since: last_failure, ..past(Alert::Failed) });
        }
    }

    /// These failures were noticed, but are over. If they were never told, their error is news too.
    fn describe_untold(&mut self, outage: &[PastRun]) {
        let is_untold = |it: &&mut Entry| it.is_of_failures() && it.is_over && it.told.is_none();
        let is_this = |it: &&mut Entry| it.count.is_none() && is_untold(it);
        if let Some(entry) = self.entries.iter_mut().rfind(is_this)
            && !outage.is_empty()
        {
            *entry = Entry { alert: entry.alert, since: entry.since, ..of_outage(outage) };
        }
    }

    /// Looks for ticks that were missed, and then followed by a start, since the last pass.
    fn add_past_misses(&mut self, slots: &[&Status], first_pass: Timestamp) {
        for gap in slots.first().map_or(&[][..], |first| first.past_gaps()) {
            if gap.ended > Some(first_pass) && Some(gap.first) > self.misses_until && !gap.paused {
                self.misses_until = Some(gap.first);
                let (since, count) = (Some(gap.first), Some(gap.ticks.into()));
                self.entries.push(Entry { since, count, ..past(Alert::Missed) });
            }
        }
    }

    /// While a channel is down, a job that fails now and then must not fill its ledger.
    fn merge_what_passed(&mut self) {
        let has_passed = |entry: &Entry| entry.is_over && entry.told.is_none();
        let passed: Vec<_> = self.entries.extract_if(.., |entry| has_passed(entry)).collect();
        for new in passed {
            match self.entries.iter_mut().find(|old| has_passed(old) && old.alert == new.alert) {
                Some(old) => {
                    let count = Some(old.count.unwrap_or(1) + new.count.unwrap_or(1));
                    *old = Entry { since: old.since, count, ..new };
                }
                None => self.entries.push(new),
            }
        }
    }
}

/// The alerts that the slots have now.
fn present(slots: &[&Status], policy: Policy) -> Vec<Entry> {
    let mut entries = Vec::new();
    for slot in slots {
        for &alert in &slot.alerts {
            // The run after a crash counts it as a failure. That is not a second thing to tell.
            let is_counted_crash = alert == Alert::Failed && slot.last_failure_was_a_crash();
            let alert = if is_counted_crash { Alert::Crashed } else { alert };
            let (episode, since, own_slot) = match alert {
                Alert::Failed => (last_success(slots), slot.failing_since, None),
                Alert::Crashed => (slot.last_success, slot.failing_since, later_slot(slot)),
                Alert::Stalled => (slot.started, slot.started, later_slot(slot)),
                Alert::Overdue => (last_success(slots), last_success(slots), None),
                Alert::Missed => (slot.missed_since, slot.missed_since, None),
            };
            let alert = Some(alert);
            let entry = Entry { alert, slot: own_slot, episode, since, ..Entry::default() };
            if !entry.is_of_failures() || slot.failures_in_a_row().max(1) >= policy.failures {
                entries.push(entry);
            }
        }
    }
    entries
}

/// Whether an alert is still there. A run that has started does not end failures, and a pause does
/// not end a miss, though each may hide it from a status.
fn lasts(entry: &Entry, slots: &[&Status]) -> bool {
    let own = slots.iter().find(|slot| later_slot(slot) == entry.slot);
    let may_be_failing = |slot: &&Status| !matches!(slot.status, State::Complete | State::Never);
    match (entry.alert, own) {
        (Some(Alert::Failed), _) => {
            entry.episode == last_success(slots) && slots.iter().any(may_be_failing)
        }
        (Some(Alert::Crashed), Some(own)) => {
            let is_made_good_elsewhere = own.failures > 0 && own.failures_in_a_row() == 0;
            entry.episode == own.last_success && may_be_failing(own) && !is_made_good_elsewhere
        }
        (Some(Alert::Stalled), Some(own)) => {
            entry.episode == own.started && own.alerts.contains(&Alert::Stalled)
        }
        (Some(Alert::Overdue), Some(own)) => {
            entry.episode == last_success(slots) && own.alerts.contains(&Alert::Overdue)
        }
        (Some(Alert::Missed), Some(own)) => entry.episode == own.missed_since,
        _ => false,
    }
}

/// The slot that has most to say about an entry.
fn slot_of<'a>(entry: &Entry, slots: &[&'a Status]) -> Option<&'a Status> {
    let all = slots.iter().copied();
    match entry.alert {
        Some(Alert::Failed | Alert::Overdue) if entry.is_over => {
            all.max_by_key(|it| it.last_success)
        }
        Some(Alert::Failed) => all.max_by_key(|it| (it.failures_in_a_row() > 0, it.last_failure)),
        _ => all.min_by_key(|slot| later_slot(slot) != entry.slot),
    }
}

fn of_outage(runs: &[PastRun]) -> Entry {
    let last = runs.last().cloned().unwrap_or_default();
    let has_only_crashed = runs.iter().all(|run| run.status == State::Crashed);
    Entry {
        since: runs.first().and_then(|first| first.started),
        count: Some(runs.len() as u64),
        error: last.error.map(|error| error.chars().take(ERROR_LENGTH).collect()),
        host: last.host,
        ..past(if has_only_crashed { Alert::Crashed } else { Alert::Failed })
    }
}

fn past(alert: Alert) -> Entry {
    Entry { alert: Some(alert), is_over: true, ..Entry::default() }
}

fn last_success(slots: &[&Status]) -> Option<Timestamp> {
    slots.iter().filter_map(|slot| slot.last_success).max()
}

fn later_slot(status: &Status) -> Option<u32> {
    status.slot.filter(|&slot| slot > 1)
}

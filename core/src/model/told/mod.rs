//! A channel's ledger: which alerts it has been told of, and so what is news to it.
//!
//! A pass first brings the ledger up to date with the statuses, which leaves some entries due. Once
//! their message has been delivered, it settles them. Until then they are due at every pass.

mod entry;
mod job;

use std::collections::BTreeMap;
use std::ops::Not;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::entry::{Change, Entry, Notice, Policy};
use self::job::JobLedger;
use super::clock::to_the_millisecond;
use super::json;
use crate::{PastRun, Status};

/// A watcher that saw trouble, and has not said that it is over after this long, is taken to be gone.
const TROUBLE_LIFE: Duration = Duration::from_hours(24);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Told {
    /// The channel's first pass. What was over by then is not news.
    pub since: Timestamp,
    /// When the latest pass began.
    pub last_pass: Timestamp,
    /// For a job's hooks: whether an alert has been told, and no recovery since.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub awaits_recovery: bool,
    #[serde(default)]
    jobs: BTreeMap<String, JobLedger>,
    /// What could not be checked, by the names that the pass was given.
    #[serde(default)]
    troubles: BTreeMap<String, Vec<Entry>>,
}

impl Told {
    pub fn new(now: Timestamp) -> Self {
        let (now, jobs, troubles) = (to_the_millisecond(now), BTreeMap::new(), BTreeMap::new());
        Self { since: now, last_pass: now, awaits_recovery: false, jobs, troubles }
    }

    /// `None` if there is none, or it is damaged. The rest of an older, longer one may follow it.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::Deserializer::from_slice(bytes).into_iter().next()?.ok()
    }

    pub fn to_json(&self) -> Vec<u8> {
        json::signed(self)
    }

    /// The jobs of which it knows anything.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.jobs.keys().map(String::as_str)
    }

    /// Takes in a job's slots, which are none if it has been forgotten. `history` is called only if
    /// some failures have come to an end.
    pub fn update<'a>(
        &mut self,
        name: &str,
        slots: &[&'a Status],
        policy: Policy,
        history: impl FnOnce() -> Vec<PastRun>,
    ) -> Vec<Notice<'a>> {
        let mut job = self.jobs.remove(name).unwrap_or_default();
        job.update(slots, self.since, policy, history);
        let notices = job.notices(name, slots, self.last_pass, policy.remind);
        if job.is_worth_keeping(slots) {
            self.jobs.insert(name.into(), job);
        }
        notices
    }

    /// Takes in what a pass over `names` could not check as this `watcher`, which is `user@host`.
    pub fn update_troubles(
        &mut self,
        names: &[&str],
        (watcher, texts): (&str, &[String]),
        policy: Policy,
    ) -> Vec<Notice<'static>> {
        let now = self.last_pass;
        let entries = self.troubles.entry(names.join("\n")).or_default();
        let mut unknown: BTreeMap<_, _> = texts.iter().map(|text| (text.as_str(), ())).collect();
        for entry in entries.iter_mut() {
            let is_seen = unknown.remove(entry.error.as_deref().unwrap_or_default()).is_some();
            // Another watcher may lack what this one has, such as a time zone or a permission.
            let may_end =
                entry.host.as_deref() == Some(watcher) || entry.is_older(TROUBLE_LIFE, now);
            entry.is_over = !is_seen && may_end;
            entry.due = entry.change(now, if is_seen { policy.remind } else { Duration::MAX });
        }
        entries.retain(|entry| entry.due != Some(Change::Passed));
        for text in unknown.into_keys() {
            let (error, host, due) =
                (Some(text.into()), Some(watcher.into()), Some(Change::Raised));
            entries.push(Entry { since: Some(now), error, host, due, ..Entry::default() });
        }
        let notice = |entry: &Entry| {
            let (change, entry) = (entry.due?, entry.clone());
            Some(Notice { name: String::new(), change, entry, status: None, is_sequel: false })
        };
        entries.iter().filter_map(notice).collect()
    }

    /// Notes that every notice of this pass has been delivered.
    pub fn settle(&mut self) {
        let of_jobs = self.jobs.values_mut().map(|job| &mut job.entries);
        for entries in of_jobs.chain(self.troubles.values_mut()) {
            entries.retain(|entry| !(entry.due.is_some() && entry.is_over));
            for entry in entries.iter_mut().filter(|entry| entry.due.is_some()) {
                (entry.told, entry.due) = (Some(self.last_pass), None);
            }
        }
    }
}

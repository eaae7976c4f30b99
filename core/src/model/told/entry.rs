//! One alert in a ledger, and what there is to tell of it.

use std::ops::Not;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Alert, Status};

/// What a channel wants to hear.
#[derive(Debug, Clone, Copy)]
pub struct Policy {
    /// Fewer failures in a row than this are not told.
    pub failures: u64,
    /// What is still wrong is told again after this long.
    pub remind: Duration,
}

/// Something to tell.
#[derive(Debug, Clone)]
pub struct Notice<'a> {
    /// The job. It is empty for trouble with the store.
    pub name: String,
    /// What has become of the alert.
    pub change: Change,
    /// What is known of the alert.
    pub entry: Entry,
    /// The slot that it is about, unless the job has been forgotten.
    pub status: Option<&'a Status>,
    /// Whether it is a crash among failures that have been told, or a failure among such crashes.
    pub is_sequel: bool,
}

/// What has become of an alert, in the order that a message lists them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// It is new.
    Raised,
    /// It has been told, and is still there.
    Reminder,
    /// It came and went before it could be told.
    Passed,
    /// It has been told, and is over.
    Cleared,
}

/// An alert, from when it is noticed until its end has been told.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// `None` for something that cannot be checked, which `error` then describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert: Option<Alert>,
    /// The slot of a crash or a stall, unless it is the first. Other alerts are the whole job's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) slot: Option<u32>,
    /// What tells it from the next of its kind: the success before it, its run's start, or its tick.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) episode: Option<Timestamp>,
    /// When it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// When it was last told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) told: Option<Timestamp>,
    #[serde(rename = "over", skip_serializing_if = "Not::not")]
    pub(super) is_over: bool,
    /// For one that came and went: how many runs failed or ticks were missed, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// Likewise, the last error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Likewise, the host of that error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// What the present pass has to say of it.
    #[serde(skip)]
    pub(super) due: Option<Change>,
}

impl Entry {
    pub(super) fn change(&self, now: Timestamp, remind: Duration) -> Option<Change> {
        match (self.told, self.is_over) {
            (None, false) => Some(Change::Raised),
            (None, true) => Some(Change::Passed),
            (Some(_), true) => Some(Change::Cleared),
            (Some(_), false) => self.is_older(remind, now).then_some(Change::Reminder),
        }
    }

    /// Whether it was last told at least this long ago.
    pub(super) fn is_older(&self, age: Duration, now: Timestamp) -> bool {
        self.told.and_then(|told| told.checked_add(age).ok()).is_some_and(|limit| limit <= now)
    }

    pub(super) fn is_of_failures(&self) -> bool {
        matches!(self.alert, Some(Alert::Failed | Alert::Crashed))
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (self.alert, self.slot, self.episode) == (other.alert, other.slot, other.episode)
    }
}

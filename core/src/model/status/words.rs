//! The words that a status has for what is wrong, and for why a run did not start.

use serde::{Deserialize, Serialize};

/// Something about a job that wants attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Alert {
    /// A run has failed, and none has succeeded since.
    Failed,
    /// The last run ended without a word.
    Crashed,
    /// The present run is older than `stalled_after`. Without that limit: it has made another run
    /// skip, and is older than both an hour and ten times the longest success that is kept.
    Stalled,
    /// There has been no success for `overdue_after`.
    Overdue,
    /// A tick of the schedule is more than `grace` old, and no run has started for it.
    Missed,
}

impl Alert {
    /// Every alert, in the order that a status lists them.
    pub const ALL: [Self; 5] =
        [Self::Failed, Self::Crashed, Self::Stalled, Self::Overdue, Self::Missed];

    /// The word for it in a status.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::Stalled => "stalled",
            Self::Overdue => "overdue",
            Self::Missed => "missed",
        }
    }
}

/// Why a run did not start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    /// Another run holds the lock.
    Busy,
    /// The job has had its run in this period.
    TooSoon,
    /// Somebody has paused the job.
    Paused,
}

impl Refusal {
    /// The word for it in a status.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Busy => "busy",
            Self::TooSoon => "too_soon",
            Self::Paused => "paused",
        }
    }
}

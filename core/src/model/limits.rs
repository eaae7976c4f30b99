//! What is expected of a job. Unlike other options, these are stored, and later runs keep them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::json;
use crate::Options;

/// `None` leaves a limit as it was, and [`Duration::MAX`] clears it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    #[serde(skip_serializing_if = "Option::is_none", with = "json::seconds")]
    pub stalled_after: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none", with = "json::seconds")]
    pub overdue_after: Option<Duration>,
}

impl Limits {
    pub fn given_in(options: &Options) -> Self {
        Self { stalled_after: options.stalled_after, overdue_after: options.overdue_after }
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// These limits, and the `older` ones where these say nothing.
    pub fn over(self, older: Self) -> Self {
        Self {
            stalled_after: self.stalled_after.or(older.stalled_after),
            overdue_after: self.overdue_after.or(older.overdue_after),
        }
    }
}

//! What a wrapper tells its job's descendants about its run, through the environment.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::period::Period;

/// A wrapper's run. It can outlive that run, in a daemon that the job left behind, so it proves
/// nothing by itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Token {
    /// The job's name.
    pub job: String,
    /// Which of the job's slots the run has.
    pub slot: u32,
    /// How many slots the wrapper was given.
    pub slots: u32,
    /// Equal for two runs whose slots are the same lock.
    pub address: String,
    /// The slot's lock file, if the store has files.
    pub file: Option<String>,
    /// Whether the lock is shared.
    pub shared: bool,
    /// The wrapper.
    pub pid: u32,
    /// The run's number, if it is recorded.
    pub run: Option<u64>,
    /// The run's start, if it is recorded.
    pub started: Option<Timestamp>,
    /// The wrapper's `once_per`, and the instant that picked its period.
    pub period: Option<(String, Timestamp)>,
    /// The lock file that a descendant takes to borrow the run, if the wrapper lends it.
    pub loan: Option<String>,
}

impl Token {
    /// The variable that has the tokens of the wrappers above a process, as a JSON list.
    pub const VARIABLE: &str = "JOBLOCK_HELD";

    /// Whether the wrapper has this `once_per`.
    pub fn keeps(&self, period: &Period) -> bool {
        self.period.as_ref().is_some_and(|(own, _)| *own == period.spelling())
    }

    /// Those of the wrappers above this process, the outermost first.
    pub fn inherited() -> Vec<Self> {
        let tokens = std::env::var(Self::VARIABLE).ok();
        tokens.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
    }
}

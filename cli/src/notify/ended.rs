//! What there is to tell.

use joblock::Status;

/// How a run ended.
pub struct Ended<'a> {
    pub exit_code: i32,
    /// `None` is success.
    pub error: Option<String>,
    /// The error in joblock's own words, without anything that the job printed or threw.
    pub summary: &'a str,
    /// `None` if the run has no record.
    pub status: Option<Status>,
    /// Its number, if it lost its lock.
    pub lost_run: Option<u64>,
    /// The tail of its output, if that was kept.
    pub output: &'a [u8],
}

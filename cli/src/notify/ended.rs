//! What there is to tell.

use joblock::Status;

use crate::exit::OWN_ERROR;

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

impl<'a> Ended<'a> {
    /// An ending with no job: one of joblock's own errors, or with none a success.
    pub fn of_our_own(error: Option<&'a str>) -> Self {
        Self {
            exit_code: if error.is_some() { OWN_ERROR } else { 0 },
            error: error.map(String::from),
            summary: error.unwrap_or_default(),
            status: None,
            lost_run: None,
            output: &[],
        }
    }
}

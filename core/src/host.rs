//! For the front ends in this repository: what they need beyond the lock itself. Like everything
//! that is hidden from the reference, it may change in any release.

pub use crate::instance::{Claim, claim_adoption, claim_instance};
pub use crate::monitor::readable_statuses;
pub use crate::name::{check as check_name, name_from_bytes};
pub use crate::options::seconds;
pub use crate::record::format_time;
pub use crate::registry::{end_request, record_exit, report_exit};
pub use crate::run::Outcome;
pub use crate::sys::SEES_EXIT_CODE;
pub use crate::text::{age, mask_passwords, printable};
pub use crate::warning::warn;

/// Why it is an error for work to return a coroutine or a generator.
pub const DEFERRED_WORK: &str =
    "the work returned a coroutine or generator, which would run after the lock is released";

//! Taking a lock for a piece of work.

use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use super::request::Request;
use crate::process::Scope;
use crate::{Attempt, Lock, Options, Result};

/// Runs `work` under the job's lock, unless another run holds it.
///
/// `Err` or a panic from `work` is recorded as a failure, and goes on unchanged.
///
/// ```
/// use joblock::{Attempt, Options};
///
/// # let directory = tempfile::tempdir()?;
/// let options = Options::new().store(directory.path());
/// let attempt = joblock::with_lock("payouts", &options, || Err::<(), _>("the bank is offline"))?;
///
/// assert!(matches!(attempt, Attempt::Won(Err("the bank is offline"))));
/// let status = joblock::status("payouts", &options)?;
/// assert_eq!(status.error.as_deref(), Some("the bank is offline"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn with_lock<T, E: Display>(
    name: &str,
    options: &Options,
    work: impl FnOnce() -> std::result::Result<T, E>,
) -> Result<Attempt<std::result::Result<T, E>>> {
    let lock = match Request::new(name, options, Scope::call())?.run()? {
        Attempt::Won(lock) => lock,
        Attempt::Busy(holder) => return Ok(Attempt::Busy(holder)),
    };
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => lock.release().map(|()| Attempt::Won(Ok(value))),
        Ok(Err(error)) => {
            lock.fail(&error);
            Ok(Attempt::Won(Err(error)))
        }
        Err(panic) => {
            let literal = panic.downcast_ref::<&str>().copied();
            let message = literal.or(panic.downcast_ref::<String>().map(String::as_str));
            lock.fail(format_args!("panicked: {}", message.unwrap_or("no message")));
            drop(lock);
            panic::resume_unwind(panic)
        }
    }
}

impl Lock {
    /// Takes the job's lock and records the start of a run, unless the run is refused.
    pub fn acquire(name: &str, options: &Options) -> Result<Attempt<Self>> {
        Request::new(name, options, Scope::handle())?.run()
    }
}

//! Holding a lock for the life of the process.

use std::fmt;

use super::request::{Request, take_over};
use crate::model::name;
use crate::process::{Scope, registry};
use crate::warning::{warn, warn_if_terminal};
use crate::{Attempt, Lock, Options, Refusal, Result, Status};

/// Either the process has the lock, or why not.
pub type Claim = std::result::Result<(), Denial>;

/// Why a process does not have a `single_instance` lock.
#[derive(Debug)]
pub struct Denial {
    /// What to tell the user.
    pub message: String,
    /// The job's status, if the run was refused.
    pub status: Option<Box<Status>>,
}

impl fmt::Display for Denial {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// Takes the job's lock until the process ends. Answers false, with a warning that names the
/// holder, if another process has it; asking again in the process that has it answers true.
///
/// Forked children keep the lock, so a daemon can lock first and daemonise after: see [`adopt`].
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let options = joblock::Options::new().store(directory.path());
/// if !joblock::single_instance("collector", &options)? {
///     return Ok(());
/// }
/// # assert!(joblock::single_instance("collector", &options)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn single_instance(name: &str, options: &Options) -> Result<bool> {
    Ok(is_granted(claim_instance(name, options)?))
}

/// [`single_instance`], with the reason for a refusal returned and not logged.
pub fn claim_instance(name: &str, options: &Options) -> Result<Claim> {
    Ok(claim_of(Request::new(name, options, Scope::process())?.run()?))
}

/// Makes this process the holder of a [`single_instance`] lock that it inherited by forking, and
/// puts its pid in the record. Call it after daemonising.
///
/// If the daemoniser closed every descriptor, this takes the lock again. It answers false if
/// another process was quicker, or if there is no such lock to adopt.
pub fn adopt(name: &str) -> Result<bool> {
    Ok(is_granted(claim_adoption(name)?))
}

/// [`adopt`], with the reason for a refusal returned and not logged.
pub fn claim_adoption(name: &str) -> Result<Claim> {
    name::check(name)?;
    let mut entries = registry::all();
    entries.retain(|entry| entry.scope.is_process() && entry.job.name() == name);
    if entries.is_empty() {
        let message = format!("there is no single_instance lock \"{name}\" to adopt");
        return Ok(Err(Denial { message, status: None }));
    }
    let mut claim = Ok(());
    for entry in entries {
        let message = "another thread was using the lock".into();
        let in_use = Err(Denial { message, status: None });
        claim = claim.and(take_over(&entry)?.map_or(in_use, claim_of));
    }
    Ok(claim)
}

fn claim_of(attempt: Attempt<Lock>) -> Claim {
    match attempt {
        Attempt::Won(_) => Ok(()),
        Attempt::Busy(status) => {
            Err(Denial { message: status.busy_message(), status: Some(status) })
        }
    }
}

impl Denial {
    fn warn(&self) {
        match &self.status {
            Some(status) => warn_of_refusal(status),
            None => warn(self),
        }
    }
}

/// Says why a `single_instance` was refused. A period or a pause refuses again and again, and is
/// nothing wrong, so only a terminal is told of those.
pub fn warn_of_refusal(status: &Status) {
    match status.refusal() {
        None | Some(Refusal::Busy) => warn(status.busy_message()),
        Some(_) => warn_if_terminal(status.busy_message()),
    }
}

fn is_granted(claim: Claim) -> bool {
    if let Err(denial) = &claim {
        denial.warn();
    }
    claim.is_ok()
}

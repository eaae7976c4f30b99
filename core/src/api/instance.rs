//! Holding a lock for the life of the process.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::api::request::Request;
use crate::model::name;
use crate::process::Scope;
use crate::process::registry::{self, Entry};
use crate::run::{Contest, Job, Purpose, Run};
use crate::warning::{hint, warn};
use crate::{Attempt, Lock, Options, Refusal, Result, Status};

/// How long `adopt` waits when it has to retake the lock: the parent may be still on its way out.
const PARENT_EXIT_TIME: Duration = Duration::from_secs(1);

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

/// What this process's earlier `single_instance` of the same lock makes of a new one, if it settles
/// it. After the first try, only one that another thread has just won can.
pub(crate) fn earlier_claim(
    contest: &mut Contest,
    is_first: bool,
) -> Result<Option<Attempt<Lock>>> {
    let mut entries = registry::all();
    entries.retain(|entry| entry.scope.is_process() && (is_first || entry.is_ours()));
    let is_same_lock = |entry: &Arc<Entry>| entry.job.address() == contest.job().address();
    let Some(earlier) = entries.into_iter().find(is_same_lock) else { return Ok(None) };

    let is_held = earlier.with_inherited(|run| Some(run.as_mut()?.is_held())) == Some(true);
    match (earlier.is_ours(), is_held) {
        (true, true) => return Ok(Some(Attempt::Won(Lock::of(earlier)))),
        (true, false) => return take_over(&earlier),
        // A forked child keeps its parent's lock alive, and would wait for itself.
        (false, true) if contest.job().wanted.names.len() == 1 => contest.set_wait(Duration::ZERO),
        (false, true) => {}
        (false, false) => {
            if let Some(run) = earlier.take_inherited() {
                run.abandon();
            }
        }
    }
    Ok(None)
}

/// Leaves the run for the end of the process to end.
pub(crate) fn keep(mut run: Run, job: Job) -> Lock {
    run.share_with_children();
    Lock::of(Entry::register(run, job, Scope::process()))
}

/// `None` if another thread has the run.
fn take_over(entry: &Arc<Entry>) -> Result<Option<Attempt<Lock>>> {
    let Some(mut run) = entry.take_inherited() else { return Ok(None) };
    if run.adopt() {
        return Ok(Some(Attempt::Won(keep(run, entry.job.clone()))));
    }
    let is_borrowed = run.lender.is_some();
    let (job, purpose) = run.abandon();
    let mut contest = if is_borrowed {
        Contest::new(entry.job.clone(), Purpose::Start)?
    } else {
        Contest::new(job, purpose)?
    };
    contest.set_wait(PARENT_EXIT_TIME);
    Ok(Some(contest.run()?.map(|run| keep(run, entry.job.clone()))))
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
    /// Issues it as a warning. A period or a pause refuses again and again, and is nothing wrong,
    /// so only a terminal is told of those.
    pub fn warn(&self) {
        match self.status.as_ref().and_then(|status| status.refusal()) {
            None | Some(Refusal::Busy) => warn(self),
            Some(_) => hint(self),
        }
    }
}

fn is_granted(claim: Claim) -> bool {
    if let Err(denial) = &claim {
        denial.warn();
    }
    claim.is_ok()
}

//! Holding a lock for the life of the process.

use std::sync::Arc;
use std::time::Duration;

use crate::registry::{self, Entry, Instance};
use crate::run::Run;
use crate::sys::Process;
use crate::warning::warn;
use crate::{Attempt, Options, Result, name, store};

/// Either the process has the lock, or the message that says why not.
pub type Claim = std::result::Result<(), String>;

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
    Ok(claim_instance(name, options)?.map_err(warn).is_ok())
}

/// [`single_instance`], with the reason for a refusal returned and not logged.
pub fn claim_instance(name: &str, options: &Options) -> Result<Claim> {
    name::check(name)?;
    let store = store::choose(options)?;
    let mut instance =
        Instance { name: name.to_owned(), options: options.clone(), store: store.into() };
    if let Some(earlier) = entry_of(&instance) {
        match earlier.with_inherited(|run| Some(run.as_mut()?.held())) {
            Some(true) if earlier.is_ours() => return Ok(Ok(())),
            // A forked child keeps its parent's lock alive, and would wait for itself.
            Some(true) => instance.options.wait = Duration::ZERO,
            _ if earlier.is_ours() => return take_over(&earlier),
            _ => earlier.take_inherited().map_or((), Run::abandon),
        }
    }
    let process = Process::current();
    let attempt = Run::start(&*instance.store, name, &instance.options, process)?;
    // Another thread may have won it for this process in the meantime.
    if matches!(attempt, Attempt::Busy(_))
        && entry_of(&instance).is_some_and(|entry| entry.is_ours())
    {
        return Ok(Ok(()));
    }
    Ok(keep(attempt, process, instance))
}

/// Makes this process the holder of a [`single_instance`] lock that it inherited by forking, and
/// puts its pid in the record. Call it after daemonising.
///
/// If the daemoniser closed every descriptor, this takes the lock again. It answers false if
/// another process was quicker, or if there is no such lock to adopt.
pub fn adopt(name: &str) -> Result<bool> {
    Ok(claim_adoption(name)?.map_err(warn).is_ok())
}

/// [`adopt`], with the reason for a refusal returned and not logged.
pub fn claim_adoption(name: &str) -> Result<Claim> {
    name::check(name)?;
    let mut entries = registry::all();
    entries.retain(|entry| entry.instance.as_ref().is_some_and(|instance| instance.name == name));
    if entries.is_empty() {
        return Ok(Err(format!("there is no single_instance lock \"{name}\" to adopt")));
    }
    entries.iter().try_fold(Ok(()), |earlier: Claim, entry| Ok(earlier.and(take_over(entry)?)))
}

fn take_over(entry: &Arc<Entry>) -> Result<Claim> {
    let (Some(instance), Some(run)) = (entry.instance.clone(), entry.take_inherited()) else {
        return Ok(Err("another thread was using the lock".into()));
    };
    let process = Process::current();
    let attempt = run.adopt(&*instance.store, &instance.name, &instance.options, process)?;
    Ok(keep(attempt, process, instance))
}

fn keep(attempt: Attempt<Run>, process: Process, instance: Instance) -> Claim {
    match attempt {
        Attempt::Won(mut run) => {
            run.share_with_children();
            Entry::register(run, process, Some(instance));
            Ok(())
        }
        Attempt::Busy(holder) => Err(holder.busy_message()),
    }
}

/// This process's `single_instance` of the same lock, its own or inherited.
fn entry_of(wanted: &Instance) -> Option<Arc<Entry>> {
    let address = |instance: &Instance| instance.store.address(&instance.name);
    let wanted = Some(address(wanted));
    registry::all().into_iter().find(|entry| entry.instance.as_ref().map(address) == wanted)
}

//! Finding out whether a lock is held by a wrapper above this process.
//!
//! A job that skipped because of its own wrapper would report success for work that is never done.
//! So that is an error.

use std::sync::Arc;

use crate::model::look::{Holder, Look};
use crate::model::name;
use crate::model::token::Token;
use crate::run::Job;
use crate::store::{self, FileStore, Session, Store};
use crate::sys::{self, LockTable};
use crate::{Error, Options, Result};

/// Whether the token's wrapper holds its lock now. If `options` name a store, a path or a key, it
/// must be that very lock.
pub fn wrapper_holds(token: &Token, options: &Options) -> Result<bool> {
    let name = name::of_slot(&token.job, token.slot);
    let is_given = options.store.is_some() || options.path.is_some() || options.key.is_some();
    let is_its_store = |store: &Arc<dyn Store>| store.address(&name) == token.address;
    if is_given && !is_its_store(&store::choose(options)?) {
        return Ok(false);
    }
    // The wrapper may have been given a database that this process is not told of.
    let store: Option<Arc<dyn Store>> = match &token.file {
        Some(file) => Some(Arc::new(FileStore::of_file(file.as_ref())?)),
        None => store::choose(options).ok().filter(is_its_store),
    };
    match store {
        Some(store) => holds(token, &*store, &mut *store.open()?, &name),
        None => Ok(sys::is_alive(token.pid)),
    }
}

/// The jobs of this store that have a wrapper above this process.
pub(super) fn jobs_in(store: &dyn Store) -> Vec<String> {
    let is_here = |token: &Token| {
        store.address(&name::of_slot(&token.job, token.slot)) == token.address
            && sys::is_alive(token.pid)
    };
    Token::inherited().into_iter().filter(is_here).map(|token| token.job).collect()
}

/// Whether the token's run holds the lock `name` now.
pub(super) fn holds(
    token: &Token,
    store: &dyn Store,
    session: &mut dyn Session,
    name: &str,
) -> Result<bool> {
    let is_here = || store.address(name) == token.address && sys::is_alive(token.pid);
    let look = match session.look_at(name) {
        Ok(look) => look,
        // A wrapper that could not write the store may have a job that cannot read it.
        Err(_) if token.started.is_none() => return Ok(is_here()),
        Err(error) => return Err(error),
    };
    Ok(match (look.holder, look.content.record()) {
        (Holder::Recorded | Holder::Unseen, Some(record)) => {
            (record.pid, record.started) == (Some(token.pid), token.started)
        }
        // Not every platform shows a holder that has no record.
        (holder, _) => (holder.exists() || token.started.is_none()) && is_here(),
    })
}

/// The innermost wrapper that holds one of the job's slots, and that slot's name.
pub(super) fn nearest_holder(
    tokens: Vec<Token>,
    job: &Job,
    session: &mut dyn Session,
) -> Option<(Token, String)> {
    tokens.into_iter().rev().find_map(|token| {
        // Two names can mean one lock, by `path` or `key`.
        let name = match token.job == job.name() {
            true => name::of_slot(job.name(), token.slot),
            false => (token.address == job.address()).then(|| job.name().to_owned())?,
        };
        holds(&token, &*job.store, session, &name).unwrap_or(false).then_some((token, name))
    })
}

/// An error if the run that has been refused was refused by its own wrapper.
pub(super) fn check_refusal(job: &Job, session: &mut dyn Session, look: &Look) -> Result<()> {
    let holder = nearest_holder(Token::inherited(), job, session);
    let (program, pid) = match holder.filter(|(_, name)| job.wanted.names.contains(name)) {
        Some((token, _)) if token.shared => ("joblock --shared".to_owned(), token.pid),
        Some((token, _)) => ("joblock".to_owned(), token.pid),
        None => match ancestor_holding(job, look) {
            Some(ancestor) => ancestor,
            None => return Ok(()),
        },
    };
    let cure = match &*program {
        "flock" => "take flock off the command line, or give one of the two another lock",
        "joblock --shared" => "take --shared off that `joblock run` and add --lend, or share both",
        _ => "add --lend to that `joblock run`, or lock in only one of the two places",
    };
    Err(Error::invalid(format_args!(
        "\"{}\" is locked by this program's own wrapper ({program}, pid {pid}), \
         so its work would never be done: {cure}",
        job.name()
    )))
}

/// Finds a wrapper that left no token, or whose token `sudo` or `env -i` has dropped.
fn ancestor_holding(job: &Job, look: &Look) -> Option<(String, u32)> {
    if let Some(record) = look.record_of_holder() {
        let is_here = record.host.as_deref() == Some(sys::host_name());
        let pid = record.pid.filter(|&pid| is_here && pid != std::process::id())?;
        let holder = sys::ancestors().into_iter().find(|ancestor| ancestor.pid == pid)?;
        let is_wrapper = record.job_pid.is_some() || holder.program == "joblock";
        return is_wrapper.then(|| ("joblock".into(), pid));
    }
    let file = job.store.lock_file(job.name()).filter(|_| look.holder.exists())?;
    let mut wrappers = sys::ancestors();
    wrappers.retain(|ancestor| ["flock", "joblock"].contains(&&*ancestor.program));
    if wrappers.is_empty() {
        return None;
    }
    let takers = LockTable::read().takers_of(&file);
    let holder = wrappers.into_iter().find(|wrapper| takers.contains(&wrapper.pid))?;
    Some((holder.program, holder.pid))
}

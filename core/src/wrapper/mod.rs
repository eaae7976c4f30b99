//! A job that asks for the lock which its own wrapper holds.
//!
//! To skip would report success for work that is never done. So that is an error, unless the
//! wrapper lends its run.

mod loan;
mod lock;
mod token;

use std::sync::Arc;

pub use self::loan::{Lender, Loan};
pub use self::token::Token;
use crate::model::name;
use crate::model::record::Content;
use crate::run::{Decision, Job};
use crate::side::notes::Details;
use crate::store::{self, FileStore, Holder, Look, Session, Store};
use crate::sys::{self, LockTable};
use crate::{Error, Options, Refusal, Result};

/// What `joblock run` asks for beyond the public options.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wrapper {
    /// Whether one descendant at a time may borrow the run.
    pub lend: bool,
    /// Whether its caller handles busy, as a job does that guards against calling itself.
    pub expects_busy: bool,
}

/// Who is asking for a lock.
#[derive(Debug, Clone, Copy, Default)]
pub struct Asker {
    pub is_command: bool,
    pub lend: bool,
    pub expects_busy: bool,
    /// The lock is a loan, whose record is how a wrapper learns of a failure.
    pub is_loan: bool,
}

/// These options, for a wrapper.
pub fn as_wrapper(mut options: Options, Wrapper { lend, expects_busy }: Wrapper) -> Options {
    options.wrapper = Asker { is_command: true, lend, expects_busy, is_loan: false };
    options
}

/// Whether this process runs under a `joblock run` that holds the job's lock now.
pub fn is_held_by_wrapper(name: &str, options: &Options) -> Result<bool> {
    name::check(name)?;
    let is_given = options.store.is_some() || options.path.is_some() || options.key.is_some();
    for token in Token::inherited().into_iter().filter(|token| token.job == name) {
        if is_given && store::choose(options)?.address(&token.lock) != token.address {
            continue;
        }
        // The wrapper may have been given a database that this process is not told of.
        let store: Option<Arc<dyn Store>> = match &token.file {
            Some(file) => Some(Arc::new(FileStore::of_file(file.as_ref())?)),
            None => {
                store::choose(options).ok().filter(|it| it.address(&token.lock) == token.address)
            }
        };
        let is_held = match store {
            Some(store) => token.is_holder(&*store, &mut *store.open()?, &token.lock)?,
            None => sys::is_alive(token.pid),
        };
        if is_held {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether this is a command under a wrapper that is running the same job without its lock. A script
/// that wraps itself would go on doing so for ever.
pub fn repeats_an_unlocked_wrapper(job: &Job) -> bool {
    job.options.wrapper.is_command && Token::unlocked_address() == Some(job.address())
}

/// Starts a run that has been refused as a part of its wrapper's, if that lends it. The wrapper's run
/// has had its pause and its period looked at, so the only refusal left is another borrower.
pub fn try_to_borrow(
    job: &Job,
    refusal: Refusal,
    mut session: Box<dyn Session>,
) -> Result<Decision> {
    match lender_of(job, &mut *session) {
        Some(token) => Lender::new(token, job, session).lend(),
        None => Ok(Decision::Refused(refusal, session)),
    }
}

/// Whether a wrapper above this process holds the job's lock and lends it.
pub fn is_lent(job: &Job, session: &mut dyn Session) -> bool {
    lender_of(job, session).is_some()
}

fn lender_of(job: &Job, session: &mut dyn Session) -> Option<Token> {
    let tokens = Token::inherited();
    if tokens.iter().all(|token| token.loan.is_none()) {
        return None;
    }
    nearest_holder(tokens, job, session).filter(|token| token.lends_to(job))
}

/// An error if the run that has been refused was refused by its own wrapper.
pub fn refuse_own_lock(job: &Job, session: &mut dyn Session, look: &Look) -> Result<()> {
    if job.options.wrapper.expects_busy {
        return Ok(());
    }
    let (program, pid) = match nearest_holder(Token::inherited(), job, session) {
        // Another descendant has borrowed it.
        Some(token) if token.lends_to(job) => return Ok(()),
        Some(token) if token.shared => ("joblock --shared".to_owned(), token.pid),
        Some(token) => ("joblock".to_owned(), token.pid),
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

fn nearest_holder(tokens: Vec<Token>, job: &Job, session: &mut dyn Session) -> Option<Token> {
    tokens.into_iter().rev().find(|token| {
        token
            .lock_in(job)
            .is_some_and(|name| token.is_holder(&*job.store, session, name).unwrap_or(false))
    })
}

/// Finds a wrapper that left no token, or whose token `sudo` or `env -i` has dropped.
fn ancestor_holding(job: &Job, look: &Look) -> Option<(String, u32)> {
    match (look.holder, &look.content) {
        (Holder::Recorded, Content::Record(record)) => {
            let is_here = record.host.as_deref() == Some(sys::host_name());
            let pid = record.pid.filter(|&pid| is_here && pid != std::process::id())?;
            let holder = sys::ancestors().into_iter().find(|ancestor| ancestor.pid == pid)?;
            let job_pid = look.sides.readable::<Details>().and_then(|it| it.job_pid(record));
            (job_pid.is_some() || holder.program == "joblock").then(|| ("joblock".into(), pid))
        }
        (holder, _) if holder.exists() => {
            let file = job.store.lock_file(job.name())?;
            let mut wrappers = sys::ancestors();
            wrappers.retain(|ancestor| ["flock", "joblock"].contains(&&*ancestor.program));
            if wrappers.is_empty() {
                return None;
            }
            let takers = LockTable::read().takers_of(&file);
            let holder = wrappers.into_iter().find(|wrapper| takers.contains(&wrapper.pid))?;
            Some((holder.program, holder.pid))
        }
        _ => None,
    }
}

//! Dropping what is kept about a job.

use crate::api::{monitor, slots};
use crate::model::content::Content;
use crate::run::{Acquisition, Job, Purpose};
use crate::{Attempt, Error, Options, Refusal, Result, Status};

/// Drops a retired job's record, history, output and period, in every slot and under each slot's
/// lock. A pause stays. Answers whether there was anything to drop.
pub fn forget(name: &str, options: &Options) -> Result<Attempt<bool>> {
    let mut session = monitor::store(&[name], options)?.open()?;
    let mut used = Vec::new();
    for (_, look) in slots::of(&mut *session, name, options)? {
        let look = look?;
        if look.holder.exists() && options.wait_limit().is_zero() {
            let status = Status::of_refusal(look, Refusal::Busy, options)?;
            return Ok(Attempt::Busy(Box::new(status)));
        }
        if look.content != Content::Blank
            || look.holder.exists()
            || look.notes.has_any_of_runs()
            || session.history(&look.name).is_ok_and(|runs| !runs.is_empty())
        {
            used.push(look.name);
        }
    }
    drop(session);
    // The first slot goes last, since it is what says that there are others.
    for name in used.iter().rev() {
        if let Attempt::Busy(holder) = clear(name, options)? {
            return Ok(Attempt::Busy(holder));
        }
    }
    Ok(Attempt::Won(!used.is_empty()))
}

fn clear(name: &str, options: &Options) -> Result<Attempt<()>> {
    let job = Job::of_one_lock(name, options)?;
    let run = match Acquisition::new(job.clone(), Purpose::Maintain)?.run()? {
        Attempt::Won(run) => run,
        Attempt::Busy(holder) => return Ok(Attempt::Busy(holder)),
    };
    run.maintain(|hold| match hold.load(&[])?.record? {
        Some(_) => hold.clear(),
        None => Err(Error::store("write", job.store.place(), "its name does not end in .lock")),
    })?;
    Ok(Attempt::Won(()))
}

//! Blanking what is kept about a job.

use super::take_to_maintain;
use crate::api::monitor;
use crate::model::record::Content;
use crate::side::{self, Part};
use crate::{Attempt, Error, Options, Record, Refusal, Result, Status};

/// Blanks a retired job's record, history, output and period, in every slot and under each slot's
/// lock. A pause stays. Answers whether there was anything to blank.
pub fn forget(name: &str, options: &Options) -> Result<Attempt<bool>> {
    let mut session = monitor::open(&[name], options)?;
    let mut slots = Vec::new();
    for (_, name) in monitor::slot_names(&mut *session, name, options)? {
        let look = session.look(&[&name], &Part::OF_RUNS)?.remove(0)?;
        let is_kept = |part| look.sides.bytes(part).is_ok_and(|it| !it.trim_ascii().is_empty());
        if look.holder.exists() && options.wait_limit().is_zero() {
            let status = Status::of_refusal(look, Refusal::Busy, options)?;
            return Ok(Attempt::Busy(Box::new(status)));
        }
        if look.content != Content::Blank
            || look.holder.exists()
            || Part::OF_RUNS.into_iter().any(is_kept)
        {
            slots.push(name);
        }
    }
    drop(session);
    // The last slot first: the others are found only as far as there is no gap.
    for name in slots.iter().rev() {
        match take_to_maintain(name, options)? {
            Attempt::Won(run) => run.maintain(|session, hold| {
                let Some(loaded) = hold.load()? else {
                    return Err(Error::store(
                        "write",
                        session.place(),
                        "its name does not end in .lock",
                    ));
                };
                hold.save(&Record { run: loaded.record.run, ..Record::default() })?;
                side::clear(session, name)
            })?,
            Attempt::Busy(holder) => return Ok(Attempt::Busy(holder)),
        }
    }
    Ok(Attempt::Won(!slots.is_empty()))
}

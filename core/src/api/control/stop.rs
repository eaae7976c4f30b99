//! What the store has to do with stopping a run. The signals are the command's.

use std::time::Duration;

use super::{operator, take_to_maintain};
use crate::api::monitor;
use crate::model::record::Failure;
use crate::run::add_to_history;
use crate::side::notes::Stop;
use crate::warning::hint;
use crate::{Attempt, Options, Result, State, Status, side};

/// Leaves a request that the run in `status` should stop, for its wrapper to find.
pub fn request_stop(
    status: &Status,
    kill_after: Option<Duration>,
    options: &Options,
) -> Result<()> {
    let stop = Stop { started: status.started, by: operator(), kill_after, signalled: false };
    side::update(&mut *monitor::open(&[], options)?, &status.lock_name, |_| Some(stop.clone()))
}

/// Has the run in `status` end as failed even if it exits 0. Call it before signalling its holder.
pub fn announce_signals(status: &Status, options: &Options) -> Result<()> {
    let announce = |stop: Option<Stop>| Some(Stop { signalled: true, ..stop? });
    side::update(&mut *monitor::open(&[], options)?, &status.lock_name, announce)
}

/// Records who stopped the run in `status`, if it has gone without writing its own ending.
pub fn record_stop(status: &Status, options: &Options) -> Result<()> {
    let name = &status.lock_name;
    // To take the lock for nothing could make a real run skip.
    let look = monitor::open(&[], options)?.look(&[name], &[])?.remove(0)?;
    let now = Status::judge(look, options)?;
    if now.status != State::Crashed || !now.is_same_run(status) {
        return Ok(());
    }
    let Attempt::Won(run) = take_to_maintain(name, options)? else { return Ok(()) };
    run.maintain(|session, hold| match hold.load()? {
        Some(loaded)
            if loaded.record.status == State::Running && loaded.record.is_same_run(status) =>
        {
            let failure = Failure { error: format!("stopped by {}", operator()), exit_code: None };
            let ending = loaded.record.ended(Some(&failure), loaded.now);
            add_to_history(session, name, &ending, &[]).unwrap_or_else(hint);
            hold.save(&ending)
        }
        _ => Ok(()),
    })
}

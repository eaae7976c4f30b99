//! What the store has to do with stopping a run. The signals are the command's.

use std::time::Duration;

use crate::api::monitor;
use crate::model::notes::Stop;
use crate::model::record::Failure;
use crate::run::{Job, end_abandoned};
use crate::{Options, Result, Status, sys};

/// Leaves a request that the run in `status` should stop, for its wrapper or its work to find.
pub fn request_stop(
    status: &Status,
    kill_after: Option<Duration>,
    options: &Options,
) -> Result<()> {
    let request = |_, now| {
        let (started, by) = (status.started, sys::operator());
        Some(Stop { started, asked: Some(now), by, kill_after, signalled: false })
    };
    monitor::store(&[], options)?.open()?.change_note(&status.lock_name, request)
}

/// How long a holder that is no wrapper is left to act on a request, before it is sent signals.
/// Infinity is for a run that shares its process with other work.
pub fn time_before_signals(status: &Status, kill_after: Duration) -> Duration {
    if status.pid.is_none() || !status.holders.is_empty() {
        return Duration::ZERO;
    }
    match (status.threaded, status.polls_for_stop) {
        (true, _) => Duration::MAX,
        (false, true) => kill_after,
        (false, false) => Duration::ZERO,
    }
}

/// Has the run in `status` end as failed even if it exits 0. Call it before signalling its holder.
pub fn announce_signals(status: &Status, options: &Options) -> Result<()> {
    let announce = |stop: Option<Stop>, _| Some(Stop { signalled: true, ..stop? });
    monitor::store(&[], options)?.open()?.change_note(&status.lock_name, announce)
}

/// Records who stopped the run in `status`, if it has gone without writing its own ending.
pub fn record_stop(status: &Status, options: &Options) -> Result<()> {
    let job = Job::of_one_lock(&status.lock_name, options)?;
    let failure = Failure { error: format!("stopped by {}", sys::operator()), exit_code: None };
    end_abandoned(&job, job.name(), status, &failure, &[]).map(drop)
}

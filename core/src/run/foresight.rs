//! Refusing a run on a look alone, for a scheduler that must know before it starts the job.

use super::job::Job;
use super::refusal;
use crate::model::used_period::WantedPeriod;
use crate::{Refusal, Result, Status};

/// The status that a run would be refused with now, which is counted as that run would be.
/// It takes no lock, so `None` promises nothing.
pub fn foresee(job: &Job) -> Result<Option<Status>> {
    let period = WantedPeriod::of(&job.options)?;
    let mut session = job.store.open()?;
    let names: Vec<_> = job.wanted.names.iter().map(String::as_str).collect();
    let mut looks = session.look(&names)?.into_iter().collect::<Result<Vec<_>>>()?;

    // The holder may be one that a shared run can join.
    let is_busy = !job.wanted.shared && looks.iter().all(|look| look.holder.exists());
    let look = looks.swap_remove(0);
    let reason = refusal::reason_in(job, &look, period.as_ref(), &mut *session)?
        .or(is_busy.then_some(Refusal::Busy));
    let would_wait = !job.options.wait_limit().is_zero();
    match reason {
        None => Ok(None),
        Some(Refusal::Busy | Refusal::Paused) if would_wait => Ok(None),
        Some(reason) => refusal::refuse_run(job, reason, look, &mut *session).map(Some),
    }
}

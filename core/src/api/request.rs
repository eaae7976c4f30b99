//! Asking for a lock on behalf of an owner.

use std::time::Duration;

use crate::api::instance;
use crate::process::Scope;
use crate::process::registry::{self, Entry};
use crate::run::{Contest, Job, Purpose};
use crate::{Attempt, Lock, Options, Result};

/// A lock that is being asked for. A binding that must run its own code during a wait alternates
/// [`step`](Self::step) and [`sleep`](Self::sleep), on any thread. Dropping it gives up.
pub struct Request {
    contest: Contest,
    scope: Scope,
    has_tried: bool,
}

impl Request {
    /// Checks the name and options and reads the clock, but opens no store.
    pub fn new(name: &str, options: &Options, scope: Scope) -> Result<Self> {
        let contest = Contest::new(Job::new(name, options)?, Purpose::Start)?;
        Ok(Self { contest, scope, has_tried: false })
    }

    /// Waits as long as the options say.
    pub fn run(mut self) -> Result<Attempt<Lock>> {
        loop {
            match self.step()? {
                Some(attempt) => return Ok(attempt),
                None => self.sleep()?,
            }
        }
    }

    /// One try. `None` means that it is not decided yet.
    pub fn step(&mut self) -> Result<Option<Attempt<Lock>>> {
        let job = self.contest.job().clone();
        let is_first = !std::mem::replace(&mut self.has_tried, true);
        if self.scope.is_process()
            && let Some(attempt) = instance::earlier_claim(&mut self.contest, is_first)?
        {
            return Ok(Some(attempt));
        }
        match self.contest.step()? {
            Some(Attempt::Won(run)) if self.scope.is_process() => {
                Ok(Some(Attempt::Won(instance::keep(run, job))))
            }
            Some(Attempt::Won(run)) => {
                Ok(Some(Attempt::Won(Lock::of(Entry::register(run, job, self.scope)))))
            }
            // Another thread may have won it for this process in the meantime.
            Some(Attempt::Busy(holder)) if self.scope.is_process() => {
                let own = instance::earlier_claim(&mut self.contest, false)?;
                Ok(own.or(Some(Attempt::Busy(holder))))
            }
            Some(Attempt::Busy(holder)) => Ok(Some(Attempt::Busy(holder))),
            None => {
                let may_wait = is_first && !job.options.wait_limit().is_zero();
                if may_wait && registry::would_wait_for_itself(&job, self.scope) {
                    self.contest.set_wait(Duration::ZERO);
                }
                Ok(None)
            }
        }
    }

    /// Sleeps until the lock may be free, for at most a quarter of a second.
    pub fn sleep(&mut self) -> Result<()> {
        self.contest.sleep()
    }
}

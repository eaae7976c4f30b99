//! Asking for a lock on behalf of an owner.

use std::sync::Arc;
use std::time::Duration;

use super::borrow::Lender;
use super::own_wrapper;
use crate::model::token::Token;
use crate::process::registry::{self, Entry};
use crate::process::{Scope, exit};
use crate::run::{Acquisition, Job, Purpose, Run, own_error};
use crate::{Attempt, Lock, Options, Result};

/// How long `adopt` waits when it has to retake the lock: the parent may be still on its way out.
const PARENT_EXIT_TIME: Duration = Duration::from_secs(1);

/// A lock that is being asked for. A binding that must run its own code during a wait alternates
/// [`step`](Self::step) and [`sleep`](Self::sleep), on any thread. Dropping it gives up.
pub struct Request {
    acquisition: Acquisition,
    /// Set for as long as a wrapper lends the lock, which is then asked for in its place.
    loan: Option<Box<(Lender, Acquisition)>>,
    scope: Scope,
    has_tried: bool,
}

impl Request {
    /// Checks the name and options and reads the clock, but opens no store unless it has
    /// a failure to record.
    pub fn new(name: &str, options: &Options, scope: Scope) -> Result<Self> {
        Self::for_job(Job::new(name, options)?, scope)
    }

    pub(crate) fn for_job(job: Job, scope: Scope) -> Result<Self> {
        // Once the options are good in themselves, what is left to go wrong is the zone or the clock.
        job.options.check_values()?;
        let acquisition = acquisition_for(scope, job.clone(), Purpose::Start);
        let mut acquisition =
            acquisition.inspect_err(|it| own_error::record_anew(&job, &it.to_string()))?;
        acquisition.check_refusal = own_wrapper::check_refusal;
        Ok(Self { acquisition, loan: None, scope, has_tried: false })
    }

    /// For a caller that handles busy, as a job does that guards against calling itself: its own
    /// wrapper refuses it like any other holder.
    pub fn expect_busy(&mut self) {
        self.acquisition.check_refusal = |_, _, _| Ok(());
    }

    /// The run is meant to go on for ever, so it is never stalled by default.
    pub fn as_daemon(&mut self) {
        self.acquisition.is_daemon = true;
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
        let is_first = !self.has_tried;
        self.has_tried = true;
        if let Some(attempt) = self.earlier_claim(is_first)? {
            return Ok(Some(attempt));
        }
        if is_first {
            self.find_lender()?;
        }
        let attempt = match self.loan.take() {
            Some(loan) => self.try_to_borrow(loan)?,
            None => self.try_to_lock()?,
        };
        match attempt {
            // Another thread may have won it for this process in the meantime.
            Some(Attempt::Busy(_)) => Ok(self.earlier_claim(false)?.or(attempt)),
            None if is_first && self.would_wait_for_itself() => {
                self.set_wait(Duration::ZERO);
                Ok(None)
            }
            attempt => Ok(attempt),
        }
    }

    /// Sleeps until the lock may be free, for at most a quarter of a second.
    pub fn sleep(&mut self) -> Result<()> {
        match self.loan.as_deref_mut() {
            Some((_, of_loan)) => of_loan.sleep(),
            None => self.acquisition.sleep(),
        }
    }

    fn job(&self) -> &Job {
        &self.acquisition.job
    }

    fn set_wait(&mut self, wait: Duration) {
        self.acquisition.wait = wait;
        if let Some((_, of_loan)) = self.loan.as_deref_mut() {
            of_loan.wait = wait;
        }
    }

    fn would_wait_for_itself(&self) -> bool {
        !self.acquisition.wait.is_zero() && registry::would_wait_for_itself(self.job(), self.scope)
    }

    fn find_lender(&mut self) -> Result<()> {
        let Some(mut lender) = Lender::of(self.job()) else { return Ok(()) };
        match lender.acquisition() {
            Ok(of_loan) => self.loan = Some(Box::new((lender, of_loan))),
            Err(error) if lender.holds_the_lock() => return Err(error),
            // The wrapper has ended its run meanwhile, and removed the loan.
            Err(_) => {}
        }
        self.set_wait(self.acquisition.wait);
        Ok(())
    }

    fn try_to_lock(&mut self) -> Result<Option<Attempt<Lock>>> {
        let attempt = self.acquisition.step()?;
        Ok(attempt.map(|it| it.map(|run| register(run, self.job().clone(), self.scope, None))))
    }

    /// Once the wrapper's run is over, its descendants ask for the lock like anyone else.
    fn try_to_borrow(
        &mut self,
        mut loan: Box<(Lender, Acquisition)>,
    ) -> Result<Option<Attempt<Lock>>> {
        let (lender, of_loan) = &mut *loan;
        match of_loan.step() {
            Ok(Some(Attempt::Won(run))) => {
                let token = Some(lender.token.clone());
                if let Some(run) = loan.0.admit(run)? {
                    return Ok(Some(Attempt::Won(register(
                        run,
                        self.job().clone(),
                        self.scope,
                        token,
                    ))));
                }
            }
            _ if !lender.holds_the_lock() => {}
            Ok(Some(Attempt::Busy(status))) => return Ok(Some(Attempt::Busy(status))),
            Ok(None) => {
                self.loan = Some(loan);
                return Ok(None);
            }
            Err(error) => return Err(error),
        }
        self.try_to_lock()
    }

    /// What this process's earlier `single_instance` of the same lock makes of a new one, if it
    /// settles it. After the first try, only one that another thread has just won can.
    fn earlier_claim(&mut self, is_first: bool) -> Result<Option<Attempt<Lock>>> {
        if !self.scope.is_instance() {
            return Ok(None);
        }
        let mut entries = registry::all();
        entries.retain(|entry| entry.scope.is_same_instance(self.scope));
        entries.retain(|entry| is_first || entry.is_ours());
        let is_same_lock = |entry: &Arc<Entry>| entry.job.address() == self.job().address();
        let Some(earlier) = entries.into_iter().find(is_same_lock) else { return Ok(None) };

        let is_held = earlier.with_inherited(|run| Some(run.as_mut()?.is_held())) == Some(true);
        match (earlier.is_ours(), is_held) {
            (true, true) => return Ok(Some(Attempt::Won(Lock::of(earlier)))),
            (true, false) => return take_over(&earlier),
            // A forked child keeps its parent's lock alive, and would wait for itself.
            (false, true) if self.job().wanted.names.len() == 1 => self.set_wait(Duration::ZERO),
            (false, true) => {}
            (false, false) => {
                if let Some(run) = earlier.take_inherited() {
                    run.abandon();
                }
            }
        }
        Ok(None)
    }
}

/// Makes a `single_instance` this process's own. `None` if another thread has the run.
pub(super) fn take_over(entry: &Arc<Entry>) -> Result<Option<Attempt<Lock>>> {
    let Some(mut run) = entry.take_inherited() else { return Ok(None) };
    let scope = if entry.scope.is_process() { Scope::process() } else { entry.scope };
    let keep = |run| register(run, entry.job.clone(), scope, entry.lender.clone());
    if run.adopt() {
        return Ok(Some(Attempt::Won(keep(run))));
    }
    let (job, purpose) = run.abandon();
    if entry.lender.is_some() {
        let mut request = Request::for_job(entry.job.clone(), scope)?;
        request.set_wait(PARENT_EXIT_TIME);
        return request.run().map(Some);
    }
    let mut acquisition = acquisition_for(scope, job, purpose)?;
    acquisition.wait = PARENT_EXIT_TIME;
    Ok(Some(acquisition.run()?.map(keep)))
}

fn acquisition_for(scope: Scope, job: Job, purpose: Purpose) -> Result<Acquisition> {
    let mut acquisition = Acquisition::new(job, purpose)?;
    acquisition.is_threaded = scope.is_threaded();
    acquisition.is_daemon = scope.is_process();
    Ok(acquisition)
}

fn register(mut run: Run, job: Job, scope: Scope, lender: Option<Token>) -> Lock {
    if scope.is_process() {
        run.share_with_children();
    }
    exit::watch();
    Lock::of(Entry::register(run, job, scope, lender))
}

//! Telling people: `joblock watch`, and a run's `--ping`, `--on-alert` and `--on-recovery`.
//!
//! Nothing here may hold up the job, keep its lock or change its exit code. So what is done during
//! a run is left to a thread or a process of its own, and trouble is a warning.

mod ended;
mod hook;
mod http;
mod lookout;
mod outage;
mod ping;
mod program;
mod proxy;
mod watch;

use std::time::Duration;

use joblock::host::{SOONEST_DEFAULT_STALL, Watcher, WrappedJob};
use joblock::{Alert, Status};

pub use self::ended::Ended;
use self::hook::Hooks;
use self::lookout::Lookout;
pub use self::lookout::lookout;
use self::ping::Ping;
pub use self::watch::watch;
use crate::args::Run;

/// A run is stalled once it is older than its limit, by a clock that counts milliseconds.
const STALL_MARGIN: Duration = Duration::from_millis(20);

pub struct Notifier {
    pings: Vec<Ping>,
    hooks: Option<Hooks>,
    lookouts: Vec<Lookout>,
    /// The stored limit, unless the run gives its own.
    stalled_after: Option<Duration>,
    is_daemon: bool,
}

impl Notifier {
    /// Bad options may have left the run without a `job`.
    pub fn new(run: &Run, job: Option<&WrappedJob>) -> Self {
        let wanted = &run.notify;
        let ping = |url| Ping::new(url, &run.name, &wanted.pings).with_output(wanted.ping_output);
        // An alert is noted also for `--on-recovery` alone, which has to know of it.
        let has_hooks = wanted.on_alert.is_some() || wanted.on_recovery.is_some();
        let hooks = has_hooks.then(|| Hooks {
            name: run.name.clone(),
            watcher: job.map(Watcher::of),
            on_alert: wanted.on_alert.clone(),
            on_recovery: wanted.on_recovery.clone(),
            failures: wanted.failures,
        });
        Self {
            pings: wanted.pings.ping.iter().map(ping).collect(),
            hooks,
            lookouts: Vec::new(),
            stalled_after: run.limits.stalled_after,
            is_daemon: run.healthy_after.is_some(),
        }
    }

    /// Tells of what had no run to tell of it: a crash, a miss, or a long time without a success.
    /// This run may crash too, so call this before the lock is tried. It does not wait for the hook.
    pub fn before_the_lock(&mut self) {
        self.tell_beside_the_job(&[Alert::Crashed, Alert::Missed, Alert::Overdue]);
    }

    /// The holder that this run waited for may have crashed, which its own record now counts.
    pub fn after_a_wait(&mut self) {
        self.tell_beside_the_job(&[Alert::Failed]);
    }

    fn tell_beside_the_job(&mut self, alerts: &[Alert]) {
        let Some(hooks) = &self.hooks else { return };
        // Taking the lock will report a store that cannot be read.
        let Some(survey) = hooks.survey() else { return };
        let mut slots = survey.jobs.iter().flatten();
        self.stalled_after =
            self.stalled_after.or(slots.clone().find_map(|slot| slot.stalled_after));
        if slots.any(|slot| slot.alerts.iter().any(|it| alerts.contains(it)))
            && hooks.have_news(&survey)
        {
            self.lookouts.extend(Lookout::start(hooks, Duration::ZERO).map(Lookout::look_once));
        }
    }

    /// Has the run's own stall told on time. Call this with the lock, before the job starts.
    pub fn look_out_for_a_stall(&mut self) {
        let default = (!self.is_daemon).then_some(SOONEST_DEFAULT_STALL);
        let limit = self.stalled_after.or(default).and_then(|it| it.checked_add(STALL_MARGIN));
        if let (Some(hooks), Some(limit)) = (&self.hooks, limit) {
            self.lookouts.extend(Lookout::start(hooks, limit));
        }
    }

    /// Never blocks or prints. It may start a thread, so the caller must have done its forks.
    pub fn started(&mut self) {
        for ping in &mut self.pings {
            ping.start();
        }
    }

    /// A refused run never pings, since that would report a success while the job hangs.
    pub fn refused(self, holder: &Status) {
        if let Some(hooks) = self.finish_with_lookouts() {
            hooks.tell_after_refusal(holder);
        }
    }

    pub fn could_not_start(mut self, error: &str) {
        let ended = Ended::of_our_own(Some(error));
        self.ping(&ended);
        if let Some(hooks) = self.finish_with_lookouts() {
            hooks.tell_of_own_error(&ended);
        }
    }

    /// To be called after the release.
    pub fn finished(mut self, ended: &Ended) {
        self.ping(ended);
        if let Some(hooks) = self.finish_with_lookouts() {
            hooks.tell_after_run(ended);
        }
    }

    fn ping(&mut self, ended: &Ended) {
        for ping in self.pings.drain(..) {
            ping.end(ended);
        }
    }

    fn finish_with_lookouts(self) -> Option<Hooks> {
        for lookout in self.lookouts {
            lookout.dismiss();
        }
        self.hooks
    }
}

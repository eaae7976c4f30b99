//! Telling people how a run went: `--ping`, `--on-alert` and `--on-recovery`.
//!
//! Nothing here may delay the job, keep its lock or change its exit code. So the only work done
//! during a run is on a thread of its own, and trouble is a warning after the release.

mod ended;
mod hook;
mod http;
mod ping;

use std::ffi::OsStr;

use joblock::host::{self, WrappedJob};
use joblock::{Alert, Status};

pub use self::ended::Ended;
pub use self::hook::alert_hook;
use self::hook::{Background, News, ON_ALERT, ON_RECOVERY};
use self::ping::Ping;
use crate::args::Notify;

pub struct Notifier<'a> {
    wanted: &'a Notify,
    job: &'a WrappedJob,
    pings: Vec<Ping<'a>>,
    crash_alert: Option<Background>,
}

impl<'a> Notifier<'a> {
    pub fn new(wanted: &'a Notify, job: &'a WrappedJob) -> Self {
        let pings = wanted.ping.iter().map(|url| Ping::new(url, wanted.ping_output)).collect();
        Self { wanted, job, pings, crash_alert: None }
    }

    /// A crash leaves nobody to run the hook, and this run may crash too. So this is to be called
    /// before the lock is tried. It does not wait for the hook.
    pub fn report_crash(&mut self) {
        for slot in self.slots() {
            // A slot that is seldom used keeps its crash long after the job has recovered.
            if slot.alerts.contains(&Alert::Crashed)
                && slot.failures_in_a_row() >= self.wanted.failures
                && self.claim_alert(&slot, Alert::Crashed)
            {
                self.alert_beside_the_job(&slot);
            }
        }
    }

    /// The holder that this run waited for may have crashed, which its own record now counts.
    pub fn report_crash_after_wait(&mut self, slot: u32) {
        if let Some(own) = self.slots().iter().find(|it| it.slot.unwrap_or(1) == slot) {
            self.alert_beside_the_job(own);
        }
    }

    /// Taking the lock will report a store that cannot be read.
    fn slots(&self) -> Vec<Status> {
        let slots =
            if self.has_hooks() { self.job.slots().unwrap_or_default() } else { Vec::new() };
        slots.into_iter().flatten().collect()
    }

    fn alert_beside_the_job(&mut self, status: &Status) {
        if self.crash_alert.is_none()
            && self.claim_failures(status)
            && let Some(line) = &self.wanted.on_alert
        {
            let news = News { name: self.job.name(), status_json: status.to_json(), output: &[] };
            self.crash_alert = Background::start(line, &news);
        }
    }

    /// A refused run never pings, since that would report a success while the job hangs.
    pub fn refused(&self, holder: &Status) {
        if self.has_hooks()
            && holder.alerts.contains(&Alert::Stalled)
            && self.claim_alert(holder, Alert::Stalled)
            && let Some(line) = &self.wanted.on_alert
        {
            let news = News { name: self.job.name(), status_json: holder.to_json(), output: &[] };
            hook::run(ON_ALERT, line, &news);
        }
    }

    /// Never blocks or prints. It may start a thread, so the caller must have done its forks.
    pub fn started(&mut self) {
        for ping in &mut self.pings {
            ping.start();
        }
    }

    /// To be called after the release.
    pub fn finished(mut self, ended: &Ended) {
        // The next run may end at any moment, so the store is told before anything slow is done.
        let hook = self.claim_hook(ended);
        for ping in self.pings.drain(..) {
            ping.end(ended);
        }
        // A recovery must not overtake its alert.
        if let Some(alert) = self.crash_alert.take() {
            alert.wait();
        }
        if let Some((flag, line)) = hook {
            let status_json = self.json_of(ended);
            hook::run(
                flag,
                line,
                &News { name: self.job.name(), status_json, output: ended.output },
            );
        }
    }

    /// The flag and the line of the hook that this ending calls for, if it falls to this run.
    fn claim_hook(&self, ended: &Ended) -> Option<(&'static str, &'a OsStr)> {
        if !self.has_hooks() {
            return None;
        }
        let is_claimed = match (&ended.error, &ended.status) {
            (Some(_), Some(status)) => self.claim_failures(status),
            (Some(_), None) => match self.later_run(ended) {
                Some(later) => self.claim_failures(&later),
                // Failures cannot be counted, and too many alerts are better than none.
                None => true,
            },
            (None, Some(_)) => self.claim_recovery(),
            (None, None) => false,
        };
        let (flag, line) = match ended.error {
            Some(_) => (ON_ALERT, &self.wanted.on_alert),
            None => (ON_RECOVERY, &self.wanted.on_recovery),
        };
        Some((flag, line.as_deref().filter(|_| is_claimed)?))
    }

    /// A run that has started since this one lost its lock has counted it as a crash.
    fn later_run(&self, ended: &Ended) -> Option<Status> {
        let lost = ended.lost_run?;
        self.slots().into_iter().find(|slot| slot.run > Some(lost))
    }

    /// An alert is noted also for `--on-recovery` alone, which has to know of it.
    fn has_hooks(&self) -> bool {
        self.wanted.on_alert.is_some() || self.wanted.on_recovery.is_some()
    }

    /// Takes it on to report the job's failures, unless they are too few or have been reported.
    fn claim_failures(&self, status: &Status) -> bool {
        status.failures_in_a_row() >= self.wanted.failures
            && self.claim_alert(status, Alert::Failed)
    }

    fn claim_alert(&self, status: &Status, alert: Alert) -> bool {
        self.job.raise_alert(status, alert).unwrap_or_else(|error| {
            host::warn(format_args!("this alert may be repeated: {error}"));
            true
        })
    }

    fn claim_recovery(&self) -> bool {
        self.job.clear_alerts().unwrap_or_else(|error| {
            host::warn(format_args!("cannot tell whether the job has recovered: {error}"));
            false
        })
    }

    fn json_of(&self, ended: &Ended) -> String {
        match &ended.status {
            Some(status) => status.to_json(),
            None => serde_json::json!({
                "name": self.job.name(),
                "status": "failed",
                "error": ended.error,
                "exit_code": ended.exit_code,
                "alerts": ["failed"],
            })
            .to_string(),
        }
    }
}

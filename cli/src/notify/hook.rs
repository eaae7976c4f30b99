//! `--on-alert` and `--on-recovery`: a channel for one job.
//!
//! What a hook is told goes in its environment and on its standard input, never in the line.

use std::ffi::OsString;
use std::time::Duration;

use joblock::host::{self, Change, Channel, Notice, Policy, Survey, Watcher};
use joblock::{Alert, Status};

use super::ended::Ended;
use super::outage::Outage;
use super::program;

/// A recovery must not overtake its alert, so the end of a run outwaits another run's hook.
const PATIENCE: Duration = program::TIME_LIMIT.saturating_add(Duration::from_secs(5));

pub struct Hooks {
    pub name: String,
    /// `None` if the options name no store that there could be.
    pub watcher: Option<Watcher>,
    pub on_alert: Option<OsString>,
    pub on_recovery: Option<OsString>,
    pub failures: u64,
}

impl Hooks {
    /// `None` if the store cannot be read.
    pub fn survey(&self) -> Option<Survey> {
        self.watcher.as_ref()?.survey().ok()
    }

    /// Whether a survey shows anything that the hooks have not been told.
    pub fn have_news(&self, survey: &Survey) -> bool {
        self.watcher.iter().any(|it| it.hooks_have_news(survey, self.policy()).unwrap_or(false))
    }

    /// Tells of the job's alerts, unless another process is doing so. It calls `has_looked` before
    /// it runs the hook.
    pub fn tell_of_alerts(&self, has_looked: impl FnOnce()) -> joblock::Result<()> {
        let Some(watcher) = &self.watcher else { return Ok(()) };
        if let Some(mut channel) = watcher.hooks(self.policy(), None, Duration::ZERO)? {
            let survey = watcher.survey()?;
            has_looked();
            self.tell_news(watcher, &mut channel, &survey, None)?;
        }
        Ok(())
    }

    /// Tells of a refused run's holder, or of whatever else is wrong.
    pub fn tell_after_refusal(&self, holder: &Status) {
        if let Err(error) = self.tell_of_alerts(|| ())
            && holder.alerts.contains(&Alert::Stalled)
        {
            host::warn(format_args!("this alert may be repeated: {error}"));
            self.alert(Alert::Stalled, &holder.to_json(), &[]);
        }
    }

    pub fn tell_after_run(&self, ended: &Ended) {
        if ended.error.is_none() {
            self.tell_of_end_of_outage(ended);
        }
        if ended.status.is_none() && !self.is_counted_by_a_later_run(ended) {
            // Failures cannot be counted, and too many alerts are better than none.
            if ended.error.is_some() {
                self.alert(Alert::Failed, &self.json_of(ended), ended.output);
            }
            return;
        }
        let Err(error) = self.tell_of_ending(ended) else { return };
        host::warn(format_args!("cannot note what the hooks were told: {error}"));
    }

    /// Tells that the run could not start. If that is not in the store, it is told hourly.
    pub fn tell_of_own_error(&self, ended: &Ended) {
        if self.any_slot(|slot| slot.error == ended.error) && self.tell_of_ending(ended).is_ok() {
            return;
        }
        let mut outage = Outage::of(&[&self.subject_of_outage()]);
        if outage.is_due() && self.alert(Alert::Failed, &self.json_of(ended), &[]) {
            outage.note_told();
        }
    }

    fn tell_of_end_of_outage(&self, ended: &Ended) {
        if let Some(mut outage) = Outage::ongoing(&[&self.subject_of_outage()])
            && self.recover(ended)
        {
            outage.note_over();
        }
    }

    fn tell_of_ending(&self, ended: &Ended) -> joblock::Result<()> {
        let since = ended.status.as_ref().and_then(|status| status.started);
        let Some(watcher) = &self.watcher else { return Ok(()) };
        let opened = watcher.hooks(self.policy(), since, PATIENCE);
        let opened = opened.inspect_err(|_| self.alert_unnoted(ended));
        let Some(mut channel) = opened? else { return Ok(()) };
        let survey = watcher.survey().inspect_err(|_| self.alert_unnoted(ended))?;
        let is_told = self.tell_news(watcher, &mut channel, &survey, Some(ended))?;

        // A slot that is seldom used keeps its crash long after the job has recovered.
        let is_well = |slot: &Status| slot.alerts.iter().all(|alert| *alert == Alert::Crashed);
        let has_recovered = ended.error.is_none() && survey.jobs.iter().flatten().all(is_well);
        if is_told && has_recovered && *channel.awaits_recovery() && self.recover(ended) {
            *channel.awaits_recovery() = false;
            channel.settle()?;
        }
        Ok(())
    }

    /// A failure is told even if the ledger cannot be had.
    fn alert_unnoted(&self, ended: &Ended) {
        if ended.status.as_ref().is_some_and(|it| it.failures_in_a_row() >= self.failures) {
            self.alert(Alert::Failed, &self.json_of(ended), ended.output);
        }
    }

    /// Runs `--on-alert` once for all that is new. Answers false if that has failed.
    fn tell_news(
        &self,
        watcher: &Watcher,
        channel: &mut Channel,
        survey: &Survey,
        ended: Option<&Ended>,
    ) -> joblock::Result<bool> {
        let notices = watcher.news_for_hooks(channel, survey, self.policy())?;
        let is_new =
            |it: &&Notice| matches!(it.change, Change::Raised | Change::Passed) && !it.is_sequel;
        if let Some(notice) = notices.iter().filter(is_new).min_by_key(|notice| notice.change) {
            // The next run may have started by now.
            let failure = ended.filter(|ended| ended.error.is_some());
            let status = failure.and_then(|ended| ended.status.as_ref()).or(notice.status);
            let status_json = status.map(Status::to_json).unwrap_or_default();
            let output = failure.map_or(&[][..], |ended| ended.output);
            if !self.alert(notice.entry.alert.unwrap_or(Alert::Failed), &status_json, output) {
                return Ok(false);
            }
            *channel.awaits_recovery() = true;
        }
        if !notices.is_empty() {
            channel.settle()?;
        }
        Ok(true)
    }

    /// A run that has started since this one lost its lock has counted it as a crash.
    fn is_counted_by_a_later_run(&self, ended: &Ended) -> bool {
        ended.lost_run.is_some() && self.any_slot(|slot| slot.run > ended.lost_run)
    }

    fn any_slot(&self, test: impl Fn(&Status) -> bool) -> bool {
        self.survey().is_some_and(|survey| survey.jobs.iter().flatten().any(test))
    }

    fn policy(&self) -> Policy {
        Policy { failures: self.failures, remind: Duration::MAX }
    }

    /// The same line may tell somebody else when it is run in another directory.
    fn subject_of_outage(&self) -> String {
        let directory = std::env::current_dir().unwrap_or_default();
        format!(
            "{:?}",
            (self.watcher.as_ref().map(Watcher::place), &self.name, &self.on_alert, directory)
        )
    }

    fn alert(&self, alert: Alert, status_json: &str, output: &[u8]) -> bool {
        let variables = [("JOBLOCK_STATUS", status_json), ("JOBLOCK_ALERT", alert.as_str())];
        self.run("--on-alert", self.on_alert.as_ref(), &variables, output)
    }

    fn recover(&self, ended: &Ended) -> bool {
        let variables = [("JOBLOCK_STATUS", &*self.json_of(ended))];
        self.run("--on-recovery", self.on_recovery.as_ref(), &variables, ended.output)
    }

    /// Answers false, after a warning, if the hook did not succeed. Without a hook nothing can fail.
    fn run(
        &self,
        flag: &str,
        line: Option<&OsString>,
        variables: &[(&str, &str)],
        input: &[u8],
    ) -> bool {
        let Some(line) = line else { return true };
        let mut shell = program::shell(line);
        shell.env("JOBLOCK_NAME", &self.name).envs(variables.iter().copied());
        let Err(cause) = program::run(&mut shell, input.to_vec()) else { return true };
        host::warn(format_args!("the {flag} command failed: {cause}"));
        false
    }

    fn json_of(&self, ended: &Ended) -> String {
        match (&ended.status, &ended.error) {
            (Some(status), _) => status.to_json(),
            (None, None) => {
                serde_json::json!({"name": self.name, "status": "complete", "alerts": []})
                    .to_string()
            }
            (None, Some(error)) => serde_json::json!({
                "name": self.name,
                "status": "failed",
                "error": error,
                "exit_code": ended.exit_code,
                "alerts": ["failed"],
            })
            .to_string(),
        }
    }
}

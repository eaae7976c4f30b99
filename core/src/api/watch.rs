//! Telling each channel of each change once, whichever host sees it.
//!
//! A pass locks the channel's ledger, looks at the jobs, delivers its message, and only then notes
//! that it has. So a pass that is killed leaves its lock to the next, which tells the same news.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::monitor::{self, Survey};
use super::wrapped::WrappedJob;
use crate::model::clock::to_the_millisecond;
use crate::model::told::{Notice, Policy, Told};
use crate::store::{HOOKS_LEDGER, Ledger, Store};
use crate::text::{age, format_time};
use crate::{Error, Options, Result, State, Status, sys};

const LOCKING_INTERVAL: Duration = Duration::from_millis(20);
/// Every delivery has a time limit, so a pass that has had a ledger for this long is stuck.
const LONGEST_PASS: Duration = Duration::from_mins(10);
/// A new store is empty until its first job has run. After this long it is more likely the wrong one.
const LONGEST_EMPTY: Duration = Duration::from_hours(24);

/// The jobs that somebody is to be told of.
pub struct Watcher {
    store: Arc<dyn Store>,
    /// Empty means all of the store's jobs.
    names: Vec<String>,
    options: Options,
}

/// A channel's ledger, which no other pass has for as long as this exists.
pub struct Channel {
    ledger: Box<dyn Ledger>,
    told: Told,
    /// What this pass has last written there.
    saved: Vec<u8>,
}

impl Watcher {
    /// Checks the names, but opens no store.
    pub fn new(names: &[String], options: &Options) -> Result<Self> {
        let borrowed: Vec<_> = names.iter().map(String::as_str).collect();
        let store = monitor::store(&borrowed, options)?;
        store.share_one_connection();
        Ok(Self::in_store(store, names, options))
    }

    pub(crate) fn in_store(store: Arc<dyn Store>, names: &[String], options: &Options) -> Self {
        Self { store, names: names.to_vec(), options: options.clone() }
    }

    /// For a wrapper's hooks, over the wrapper's own connection.
    pub fn of(job: &WrappedJob) -> Self {
        Self::in_store(job.0.store.clone(), &[job.name().into()], &job.0.options)
    }

    /// The directory, or the URL without its password.
    pub fn place(&self) -> String {
        self.store.place()
    }

    /// The options that say where the jobs are, as far as they were given. One may hold a password.
    pub fn place_options(&self) -> Vec<(&'static str, std::ffi::OsString)> {
        let Options { store, path, key, .. } = self.options.clone();
        let all = [("store", store), ("path", path.map(Into::into)), ("key", key.map(Into::into))];
        all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// The channel with this address, or `None` if another pass has it for all of `patience`.
    pub fn channel(&self, address: &str, patience: Duration) -> Result<Option<Channel>> {
        // An address may be a secret, and a database has 16 bytes for this.
        let only = self.options.path.as_ref().map(|_| self.place()).unwrap_or_default();
        let digest = Sha256::digest([address, &only].join("\0"));
        let part =
            digest[..6].iter().fold(HOOKS_LEDGER.into(), |it, byte| format!("{it}{byte:02x}"));
        self.lock(self.store.ledger(None, &part)?, None, patience)
    }

    /// Like [`channel`](Self::channel), for the hooks of the one job that was named. It is also
    /// `None` if they have never had anything to tell, and have nothing now. To hooks that are new,
    /// what came and went before `since` is no news.
    pub fn hooks(
        &self,
        policy: Policy,
        since: Option<Timestamp>,
        patience: Duration,
    ) -> Result<Option<Channel>> {
        let (mut ledger, mut first) = (self.ledger_of_hooks()?, None);
        if let Ok((stored, now)) = ledger.read()
            && stored.is_empty()
        {
            let survey = self.survey()?;
            let told = self.first_told_of_hooks(&survey, policy, since.unwrap_or(now));
            let has_news =
                !self.notices_of_jobs(&mut told.clone(), &survey, &[], policy).is_empty();
            if !has_news && !told.awaits_recovery {
                return Ok(None);
            }
            first = Some(told);
        }
        self.lock(ledger, first, patience)
    }

    /// Format 1 noted in the job's tally that its hooks had been told of an alert.
    fn first_told_of_hooks(&self, survey: &Survey, policy: Policy, since: Timestamp) -> Told {
        let mut told = Told::new(since);
        let Some(Ok(job)) = survey.jobs.first() else { return told };
        told.awaits_recovery = job.alerted.is_some();
        if job.alerted > job.last_success {
            self.notices_of_jobs(&mut told, survey, &[], policy);
            told.settle();
        }
        told
    }

    /// Whether the job's hooks would be told anything of this survey. It locks and writes nothing.
    pub fn hooks_have_news(&self, survey: &Survey, policy: Policy) -> Result<bool> {
        let (stored, now) = self.ledger_of_hooks()?.read()?;
        let first = || self.first_told_of_hooks(survey, policy, now);
        let mut told = Told::parse(&stored).unwrap_or_else(first);
        Ok(!self.notices_of_jobs(&mut told, survey, &[], policy).is_empty())
    }

    /// Looks at the jobs. To be of use to a channel, this must come after the channel was locked.
    pub fn survey(&self) -> Result<Survey> {
        monitor::survey_in(&*self.store, &self.names(), &self.options)
    }

    /// What `watch` has to tell a channel, the most urgent first. It leaves out the jobs whose
    /// wrapper this process runs under, and adds whatever could not be checked.
    pub fn news<'a>(
        &self,
        channel: &mut Channel,
        survey: &'a Survey,
        policy: Policy,
    ) -> Result<Vec<Notice<'a>>> {
        let told = &mut channel.told;
        let troubles = self.troubles(survey, told);
        let mut notices =
            told.update_troubles(&self.names(), (&sys::operator(), &troubles), policy);
        notices.extend(self.notices_of_jobs(told, survey, &survey.own_wrappers, policy));
        notices.sort_by_key(|notice| notice.change);
        channel.save()?;
        Ok(notices)
    }

    /// What a job's hooks have to be told.
    pub fn news_for_hooks<'a>(
        &self,
        channel: &mut Channel,
        survey: &'a Survey,
        policy: Policy,
    ) -> Result<Vec<Notice<'a>>> {
        let notices = self.notices_of_jobs(&mut channel.told, survey, &[], policy);
        channel.save()?;
        Ok(notices)
    }

    fn names(&self) -> Vec<&str> {
        self.names.iter().map(String::as_str).collect()
    }

    fn ledger_of_hooks(&self) -> Result<Box<dyn Ledger>> {
        self.store.ledger(self.names().first().copied(), HOOKS_LEDGER)
    }

    /// `first` is what the ledger starts as, if it is empty.
    fn lock(
        &self,
        mut ledger: Box<dyn Ledger>,
        first: Option<Told>,
        patience: Duration,
    ) -> Result<Option<Channel>> {
        let waited = self.options.clock.stopwatch();
        while !ledger.try_lock()? {
            if waited.elapsed() >= patience {
                return self.check_other_pass(&mut *ledger).map(|()| None);
            }
            self.options.clock.sleep(LOCKING_INTERVAL);
        }
        let (stored, now) = ledger.read()?;
        let mut told = Told::parse(&stored).or(first).unwrap_or_else(|| Told::new(now));
        told.last_pass = to_the_millisecond(now);
        // What could not be noted afterwards would be told at every pass.
        let mut channel = Channel { ledger, told, saved: Vec::new() };
        channel.save()?;
        Ok(Some(channel))
    }

    /// A pass that has been stopped must not keep all the others silent.
    fn check_other_pass(&self, ledger: &mut dyn Ledger) -> Result<()> {
        let Ok((stored, now)) = ledger.read() else { return Ok(()) };
        match Told::parse(&stored) {
            Some(told) if now > told.last_pass + LONGEST_PASS => {
                let began = format_time(told.last_pass);
                let cause = format_args!("a pass that began at {began} is stuck: end its process");
                Err(Error::store("tell of the alerts in", self.place(), cause))
            }
            _ => Ok(()),
        }
    }

    fn notices_of_jobs<'a>(
        &self,
        told: &mut Told,
        survey: &'a Survey,
        left_out: &[String],
        policy: Policy,
    ) -> Vec<Notice<'a>> {
        let mut jobs = BTreeMap::<_, Vec<_>>::new();
        for status in survey.jobs.iter().flatten() {
            jobs.entry(status.job_name()).or_default().push(status);
        }
        // A job that cannot be read has not gone.
        let is_whole = self.names.is_empty() && survey.jobs.iter().all(Result::is_ok);
        let has_gone = |name: &&str| is_whole && !jobs.contains_key(name);
        let gone: Vec<_> = told.names().filter(has_gone).map(String::from).collect();
        let gone = gone.iter().map(|name| (name.as_str(), Vec::new()));

        let mut notices = Vec::new();
        for (name, slots) in gone.chain(jobs) {
            if left_out.iter().any(|own| own == name) {
                continue;
            }
            // Without the history, the failures are still told, but not how many they were.
            let history = || monitor::history_in(&*self.store, name, &self.options);
            notices.extend(told.update(name, &slots, policy, || history().unwrap_or_default()));
        }
        notices
    }

    /// Why there could be an alert that this survey does not show.
    fn troubles(&self, survey: &Survey, told: &Told) -> Vec<String> {
        let store = &survey.store;
        let mut troubles = survey.faults.clone();
        let mut unknown: BTreeSet<_> = self.names().into_iter().collect();
        for job in &survey.jobs {
            match job {
                Ok(status) => {
                    troubles.extend(trouble_of(status));
                    if status.status != State::Never || status.is_expected() {
                        unknown.retain(|name| ![status.job_name(), &status.name].contains(name));
                    }
                }
                Err(error) => troubles.push(error.to_string()),
            }
        }
        troubles
            .extend(unknown.iter().map(|name| format!("there is no job \"{name}\" in {store}")));
        if survey.jobs.is_empty() && told.last_pass > told.since + LONGEST_EMPTY {
            let time = age(LONGEST_EMPTY);
            troubles.push(format!(
                "there are no jobs in {store}, which was first watched over {time} ago"
            ));
        }
        troubles
    }
}

impl Channel {
    /// Notes that the news has been delivered.
    pub fn settle(&mut self) -> Result<()> {
        self.told.settle();
        self.save()
    }

    /// For a job's hooks: whether an alert has been told, and no recovery since.
    pub fn awaits_recovery(&mut self) -> &mut bool {
        &mut self.told.awaits_recovery
    }

    fn save(&mut self) -> Result<()> {
        let told = self.told.to_json();
        if told != self.saved {
            self.ledger.write(&told)?;
            self.saved = told;
        }
        Ok(())
    }
}

fn trouble_of(status: &Status) -> Option<String> {
    let name = &status.name;
    if status.record_is_missing() {
        Some(format!("\"{name}\" is running, but its record has gone"))
    } else if status.cannot_start() {
        Some(format!("\"{name}\" cannot start, since its pause or period cannot be read"))
    } else {
        status.blind_spot().map(String::from)
    }
}

#[cfg(test)]
mod simulation;

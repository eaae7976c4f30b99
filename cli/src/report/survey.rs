//! Reading the jobs that a command was asked about.

use glob::Pattern;
use joblock::{Error, Options, State, Status, Timestamp, host};

use crate::args::{Jobs, Matching, MatchingJobs};
use crate::exit::OWN_ERROR;
use crate::output::messages::say;

pub struct Survey {
    /// The store's path, or its URL without the password.
    pub store: String,
    pub store_exists: bool,
    /// A job with slots has a row for each.
    pub rows: Vec<Status>,
    pub unreadable: Vec<Error>,
    /// Trouble that runs keep to themselves, so that cron does not mail it each time.
    pub warnings: Vec<String>,
    /// Where else the caller has jobs.
    pub notices: Vec<String>,
    /// Why runs cannot be recorded.
    pub faults: Vec<String>,
    /// The jobs whose wrapper this process runs under.
    own_wrappers: Vec<String>,
    options: Options,
    /// The names that were asked for; none for the whole store.
    names: Vec<String>,
    patterns: Vec<Pattern>,
    /// By the store's clock, if a job has told it.
    now: Timestamp,
}

impl Survey {
    pub fn of(jobs: &Jobs) -> joblock::Result<Self> {
        Self::take(&jobs.names, &jobs.limits.add_to(jobs.place.options()))
    }

    pub fn of_matching(jobs: &MatchingJobs) -> joblock::Result<Self> {
        Ok(Self::take(&jobs.names, &jobs.place.options())?.narrowed(&jobs.matching))
    }

    pub fn take(names: &[String], options: &Options) -> joblock::Result<Self> {
        let found = host::survey(&names.iter().map(String::as_str).collect::<Vec<_>>(), options)?;
        let now = found.jobs.iter().flatten().map(Status::now).max();
        Ok(Self {
            store: found.store,
            store_exists: found.exists,
            unreadable: found.jobs.iter().filter_map(|row| row.as_ref().err().cloned()).collect(),
            rows: found.jobs.into_iter().filter_map(Result::ok).collect(),
            warnings: found.warnings,
            notices: found.notices,
            faults: found.faults,
            own_wrappers: found.own_wrappers,
            options: options.clone(),
            names: names.to_vec(),
            patterns: Vec::new(),
            now: now.unwrap_or_else(Timestamp::now),
        })
    }

    /// A watchdog's own failure only says that it found another's, and would keep it red for ever.
    /// But a job may ask about nothing except itself.
    pub fn leave_out_own_wrappers(&mut self) {
        let is_own = |name: &str| self.own_wrappers.iter().any(|own| own == name);
        if self.names.is_empty() || !self.names.iter().all(|name| is_own(name)) {
            self.rows.retain(|row| !is_own(row.job_name()));
        }
    }

    /// Only the jobs that match, each with all its slots. With no pattern, all of them.
    pub fn narrowed(mut self, matching: &Matching) -> Self {
        self.patterns.clone_from(&matching.patterns);
        if !self.patterns.is_empty() {
            self.rows.retain(|row| self.patterns.iter().any(|it| it.matches(row.job_name())));
        }
        self
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn patterns(&self) -> Vec<&str> {
        self.patterns.iter().map(Pattern::as_str).collect()
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Each job that was found, once.
    pub fn job_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.rows.iter().map(|row| row.job_name().to_owned()).collect();
        names.dedup();
        names
    }

    /// The names that were asked for, but have no record in any slot, and no alert to come.
    pub fn unknown_names(&self) -> impl Iterator<Item = &str> {
        let never_ran = |name: &&str| {
            let mut rows =
                self.rows.iter().filter(|row| row.job_name() == *name || row.name == *name);
            rows.clone().next().is_some()
                && rows.all(|row| row.status == State::Never && !row.is_expected())
        };
        self.names.iter().map(String::as_str).filter(never_ran)
    }

    /// Where nothing was found, the likely cause is a slip in the store or the name. These lines
    /// say where joblock looked, and for what.
    pub fn absences(&self) -> Vec<String> {
        let store = &self.store;
        if !self.store_exists {
            return vec![format!("the store {store} does not exist")];
        }
        if !self.patterns.is_empty() {
            let is_idle = |it: &&Pattern| !self.rows.iter().any(|row| it.matches(row.job_name()));
            let absence = |pattern| format!("no job in {store} matches \"{pattern}\"");
            return self.patterns.iter().filter(is_idle).map(absence).collect();
        }
        if self.rows.is_empty() && self.unreadable.is_empty() {
            return vec![format!("there are no jobs in {store}")];
        }
        let absence = |name: &str| {
            let tip = match host::nearest_name(name, &self.options) {
                Some(nearest) => format!("; did you mean \"{nearest}\"?"),
                None if name.contains('/') => "; to look at a lock file, use --path FILE".into(),
                None => String::new(),
            };
            format!("there is no job \"{name}\" in {store}{tip}")
        };
        self.unknown_names().map(absence).collect()
    }

    pub fn say_absences(&self) {
        for absence in self.absences() {
            say(absence);
        }
    }

    pub fn say_notices(&self) {
        for notice in &self.notices {
            say(notice);
        }
    }

    /// Reports what could not be read, and answers the code to exit with.
    pub fn conclude(&self) -> i32 {
        for error in &self.unreadable {
            say(error);
        }
        if self.unreadable.is_empty() { 0 } else { OWN_ERROR }
    }
}

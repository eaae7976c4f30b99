//! Keeping new runs from starting, as during a deploy.
//!
//! A run takes its lock and then looks for a pause. A pause is written and then looks for holders.
//! So every run either sees the pause or is named by it.

use std::time::Duration;

use crate::api::monitor;
use crate::model::clock::to_the_millisecond;
use crate::side::notes::{AllPaused, Paused};
use crate::side::{self, Note, Part};
use crate::store::Session;
use crate::warning::warn;
use crate::{Error, Options, Result, State, Status, text};

const LONGEST_REASON: usize = 500;

/// How long a pause lasts, and why.
#[derive(Debug, Clone)]
#[must_use]
pub struct Pause {
    duration: Duration,
    reason: Option<String>,
}

impl Default for Pause {
    fn default() -> Self {
        Self { duration: Duration::from_secs(3600), reason: None }
    }
}

impl Pause {
    /// An hour, with no reason given.
    pub fn new() -> Self {
        Self::default()
    }

    /// It ends by itself after this long. [`Duration::MAX`] is never.
    pub fn duration(mut self, duration: Duration) -> Self {
        self.duration = duration;
        self
    }

    /// What a status says of it, in at most 500 bytes.
    pub fn reason(mut self, reason: impl Into<String>) -> Self {
        self.reason = Some(reason.into());
        self
    }

    fn starting_now(&self, session: &mut dyn Session) -> Result<Paused> {
        let reason = self.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
        if let Some(length) = reason.map(str::len).filter(|&length| length > LONGEST_REASON) {
            return Err(Error::invalid(format_args!(
                "the reason is too long: {length} bytes, and the limit is {LONGEST_REASON}"
            )));
        }
        if self.duration.is_zero() {
            return Err(Error::invalid("a pause must last longer than zero; infinity has no end"));
        }
        let until = session.now()?.checked_add(self.duration).ok().map(to_the_millisecond);
        Ok(Paused { by: super::operator(), reason: reason.map(text::mask_passwords), until })
    }
}

/// Has new runs of the job refused for a while, and answers the runs that are still under way.
///
/// ```
/// use joblock::{Attempt, Lock, Pause, Refusal};
///
/// # let directory = tempfile::tempdir()?;
/// # let options = joblock::Options::new().store(directory.path());
/// let running = joblock::pause("payouts", &Pause::new().reason("deploy"), &options)?;
/// assert!(running.is_empty());
/// let attempt = Lock::acquire("payouts", &options)?;
/// assert!(matches!(attempt, Attempt::Busy(why) if why.refusal() == Some(Refusal::Paused)));
/// assert!(joblock::resume("payouts", &options)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn pause(name: &str, pause: &Pause, options: &Options) -> Result<Vec<Status>> {
    let mut session = monitor::open(&[name], options)?;
    let paused = pause.starting_now(&mut *session)?;
    side::update(&mut *session, name, |_| Some(paused.clone()))?;
    Ok(running(monitor::every_slot(&mut *session, name, options)?))
}

/// Like [`pause`], for every job in the store, even one that has never run. Only [`resume_all`]
/// ends it early.
pub fn pause_all(pause: &Pause, options: &Options) -> Result<Vec<Status>> {
    let mut session = monitor::open(&[], options)?;
    let paused = pause.starting_now(&mut *session)?;
    side::update(&mut *session, "", |_| Some(AllPaused(paused.clone())))?;
    holders(&mut *session, options)
}

/// Every run in the store that can be seen, also those that keep no record.
pub fn all_holders(options: &Options) -> Result<Vec<Status>> {
    holders(&mut *monitor::open(&[], options)?, options)
}

/// Ends the job's own pause, and answers whether it had one.
pub fn resume(name: &str, options: &Options) -> Result<bool> {
    end(&mut *monitor::open(&[name], options)?, name, |own: Paused| own)
}

/// Ends the pause of every job that [`pause_all`] began, and answers whether there was one.
pub fn resume_all(options: &Options) -> Result<bool> {
    end(&mut *monitor::open(&[], options)?, "", |all: AllPaused| all.0)
}

fn end<T: Note>(session: &mut dyn Session, name: &str, pause_of: fn(T) -> Paused) -> Result<bool> {
    let (mut ended, now) = (None, session.now()?);
    side::update(session, name, |note: Option<T>| {
        ended = note.map(pause_of);
        None
    })?;
    Ok(ended.is_some_and(|pause| pause.is_on(now)))
}

fn holders(session: &mut dyn Session, options: &Options) -> Result<Vec<Status>> {
    let mut statuses = Vec::new();
    session.list(&Part::OF_A_STATUS, &mut |look| {
        statuses.push(look.and_then(|look| Status::judge(look, options)));
    })?;
    Ok(running(statuses))
}

fn running(statuses: Vec<Result<Status>>) -> Vec<Status> {
    let mut running = Vec::new();
    for status in statuses {
        match status {
            Ok(status) if status.status == State::Running => running.push(status),
            Ok(_) => {}
            Err(error) => warn(error),
        }
    }
    running.sort_by(|a, b| a.name.cmp(&b.name));
    running
}

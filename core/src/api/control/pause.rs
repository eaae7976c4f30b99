//! Keeping new runs from starting, as during a deploy.
//!
//! A run takes its lock and then looks for a pause. A pause is written and then looks for holders.
//! So every run either sees the pause or is named by it.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::{monitor, slots};
use crate::model::clock::to_the_millisecond;
use crate::model::name;
use crate::model::notes::{AllPaused, Note, Paused};
use crate::store::Session;
use crate::warning::warn;
use crate::{Error, Options, Result, State, Status, sys, text};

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

    /// Checks it, and answers what to store if it starts at a given time.
    fn checked(&self) -> Result<impl Fn(Timestamp) -> Paused> {
        let reason = self.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
        if let Some(length) = reason.map(str::len).filter(|&length| length > LONGEST_REASON) {
            return Err(Error::invalid(format_args!(
                "the reason is too long: {length} bytes, and the limit is {LONGEST_REASON}"
            )));
        }
        if self.duration.is_zero() {
            return Err(Error::invalid("a pause must last longer than zero; infinity has no end"));
        }
        Ok(move |now: Timestamp| Paused {
            by: sys::operator(),
            reason: reason.map(text::mask_passwords),
            until: now.checked_add(self.duration).ok().map(to_the_millisecond),
        })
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
    let starting = pause.checked()?;
    let mut session = monitor::store(&[name], options)?.open()?;
    check_is_not_a_slot(&mut *session, name)?;
    session.change_note(name, |_, now| Some(starting(now)))?;
    Ok(running(slots::statuses_of_all_held(&mut *session, name, options)?))
}

/// Like [`pause`], for every job in the store, even one that has never run. Only [`resume_all`]
/// ends it early.
pub fn pause_all(pause: &Pause, options: &Options) -> Result<Vec<Status>> {
    let starting = pause.checked()?;
    let mut session = monitor::store(&[], options)?.open()?;
    session.change_note("", |_, now| Some(AllPaused(starting(now))))?;
    holders(&mut *session, options)
}

/// Every run in the store that can be seen, also those that keep no record.
pub fn all_holders(options: &Options) -> Result<Vec<Status>> {
    holders(&mut *monitor::store(&[], options)?.open()?, options)
}

/// Ends the job's own pause, and answers whether it had one.
pub fn resume(name: &str, options: &Options) -> Result<bool> {
    end(&mut *monitor::store(&[name], options)?.open()?, name, |own: Paused| own)
}

/// Ends the pause of every job that [`pause_all`] began, and answers whether there was one.
pub fn resume_all(options: &Options) -> Result<bool> {
    end(&mut *monitor::store(&[], options)?.open()?, "", |all: AllPaused| all.0)
}

fn end<T: Note>(session: &mut dyn Session, name: &str, pause_of: fn(T) -> Paused) -> Result<bool> {
    let mut was_on = false;
    session.change_note(name, |note: Option<T>, now| {
        was_on = note.map(pause_of).is_some_and(|pause| pause.is_on(now));
        None
    })?;
    Ok(was_on)
}

/// A run heeds its job's pause, whichever slot it has.
fn check_is_not_a_slot(session: &mut dyn Session, name: &str) -> Result<()> {
    let Some((job, _)) = name::as_slot(name) else { return Ok(()) };
    let mut looks = session.look(&[name, job])?.into_iter().flatten();
    if looks.any(|look| slots::is_recorded_as_slot(&look) || look.notes.tells_of_slots()) {
        return Err(Error::invalid(format_args!(
            "\"{name}\" is a slot of \"{job}\", and only a whole job can be paused: pause \"{job}\""
        )));
    }
    Ok(())
}

fn holders(session: &mut dyn Session, options: &Options) -> Result<Vec<Status>> {
    let mut looks = Vec::new();
    session.list(&mut |look| looks.push(look))?;
    // A run without a record, of a job that has one, has been listed by its name already.
    let named = looks.iter().flatten().filter(|look| look.has_unrecorded_holder()).count();
    looks.extend(session.nameless_holders()?.into_iter().skip(named).map(Ok));
    Ok(running(looks.into_iter().map(|look| Status::judge(look?, options)).collect()))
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

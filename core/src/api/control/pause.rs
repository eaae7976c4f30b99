//! Keeping new runs from starting, as during a deploy.
//!
//! A run takes its lock and then looks for a pause. A pause is written and then looks for holders.
//! So every run either sees the pause or is named by it.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::per_host::with_hosts_in;
use crate::api::{monitor, slots};
use crate::model::clock::to_the_millisecond;
use crate::model::notes::{AllPaused, Note, Paused};
use crate::model::{json, name};
use crate::store::Session;
use crate::warning::warn;
use crate::{Error, Options, Result, State, Status, sys, text};

const LONGEST_REASON: usize = 500;
/// As JSON. They share a note, and its few thousand bytes, with the reason.
const LONGEST_EXCEPTIONS: usize = 2000;

/// How long a pause lasts, and why.
#[derive(Debug, Clone)]
#[must_use]
pub struct Pause {
    duration: Duration,
    reason: Option<String>,
    except: Vec<String>,
}

impl Default for Pause {
    fn default() -> Self {
        Self { duration: Duration::from_secs(3600), reason: None, except: Vec::new() }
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

    /// Has [`pause_all`] leave this job out. Call it once for each such job.
    pub fn except(mut self, name: impl Into<String>) -> Self {
        self.except.push(name.into());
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
        let length = json::bytes_of(&self.except).len();
        if length > LONGEST_EXCEPTIONS {
            return Err(Error::invalid(format_args!(
                "too many exceptions: their names take {length} bytes, \
                 and the limit is {LONGEST_EXCEPTIONS}; pause the other jobs by name"
            )));
        }
        Ok(move |now: Timestamp| Paused {
            by: sys::operator(),
            reason: reason.map(text::mask_passwords),
            until: now.checked_add(self.duration).ok().map(to_the_millisecond),
            except: self.except.clone(),
        })
    }
}

/// Has new runs of the job refused for a while, and answers the runs that are still under way.
/// It also covers each `NAME@HOST` that `joblock run --per-host` makes of the name.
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
    pause_each(&[name], pause, options)
}

/// [`pause`] for several jobs, on one visit to the store.
pub fn pause_each(names: &[&str], pause: &Pause, options: &Options) -> Result<Vec<Status>> {
    if !pause.except.is_empty() {
        return Err(Error::invalid("only a pause of every job can have exceptions"));
    }
    let starting = pause.checked()?;
    let mut session = monitor::store(names, options)?.open()?;
    check_none_is_a_slot(&mut *session, names)?;
    for name in names {
        session.change_note(name, |_, now| Some(starting(now)))?;
    }
    let mut held = Vec::new();
    for name in &with_hosts_in(&mut *session, names, options) {
        held.extend(running(slots::statuses_of_all_held(&mut *session, name, options)?));
    }
    Ok(held)
}

/// Like [`pause`], for every job in the store, even one that has never run. Only [`resume_all`]
/// ends it early.
pub fn pause_all(pause: &Pause, options: &Options) -> Result<Vec<Status>> {
    let spared: Vec<_> = pause.except.iter().map(String::as_str).collect();
    let mut session = monitor::store(&spared, options)?.open()?;
    check_none_is_a_slot(&mut *session, &spared)?;
    let starting = pause.checked()?;
    session.change_note("", |_, now| Some(AllPaused(starting(now))))?;
    let mut holders = holders(&mut *session, options)?;
    holders.retain(|holder| !spared.iter().any(|it| name::covers(it, holder.job_name())));
    Ok(holders)
}

/// Every run in the store that can be seen, also those that keep no record.
pub fn all_holders(options: &Options) -> Result<Vec<Status>> {
    holders(&mut *monitor::store(&[], options)?.open()?, options)
}

/// Ends the pause that was given this name, and answers whether it had one.
pub fn resume(name: &str, options: &Options) -> Result<bool> {
    Ok(!resume_each(&[name], options)?.is_empty())
}

/// [`resume`] for several jobs, on one visit to the store. Answers those that were paused.
pub fn resume_each(names: &[&str], options: &Options) -> Result<Vec<String>> {
    let mut session = monitor::store(names, options)?.open()?;
    let mut resumed = Vec::new();
    for &name in names {
        if end(&mut *session, name, |own: Paused| own)? {
            resumed.push(name.into());
        }
    }
    Ok(resumed)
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

fn check_none_is_a_slot(session: &mut dyn Session, names: &[&str]) -> Result<()> {
    names.iter().try_for_each(|name| check_is_not_a_slot(session, name))
}

/// A run heeds its job's pause, whichever slot it has.
fn check_is_not_a_slot(session: &mut dyn Session, name: &str) -> Result<()> {
    let Some((job, _)) = name::as_slot(name) else { return Ok(()) };
    let mut looks = session.look(&[name, job])?.into_iter().flatten();
    if looks.any(|look| slots::is_recorded_as_slot(&look) || look.notes.tells_of_slots()) {
        return Err(Error::invalid(format_args!(
            "\"{name}\" is a slot of \"{job}\", and a pause is about whole jobs: name \"{job}\""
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

//! The one definition of each option. Every front end reads it, or is generated from it.
//!
//! A row is `name(what Rust's builder takes) -> what is stored, kind, for which calls`, and then
//! perhaps `reader() or default`. Its comment is the help text in every language, so it names no
//! type and no other option. The first line is a whole sentence, and is the command's `--help`.
//! PHP's parameters are in this order, so a new row goes last. After a change, run `make generate`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::define::define_options;
pub use super::value::{OptionKind, Value};
use crate::model::clock::Clock;
use crate::{Error, Period, Result, Schedule};

define_options! {
    /// Where a lock lives and how it is taken. Infinity is [`Duration::MAX`].
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let options = joblock::Options::new()
    ///     .store("/var/lib/myapp/locks")
    ///     .wait(Duration::from_secs(30))
    ///     .once_per("30 2 * * MON");
    /// ```
    #[derive(Clone, Default)]
    #[must_use]
    pub struct Options {
        pub(crate) cancel: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
        pub(crate) clock: Clock,
        pub(crate) ignores_pause: bool,
    }

    /// Keep the lock in this directory, or in the database at this URL.
    /// A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
    /// The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
    /// else `/var/lib/joblock` for root and that directory's owner and group, and
    /// `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
    store(impl Into<OsString>).into() -> OsString, Path, for Place;

    /// Lock exactly this file or directory, to share it with flock(1) or an older script.
    /// Unless its name ends in `.lock` it may be somebody's data, so it is never written.
    path(impl Into<PathBuf>).into() -> PathBuf, Path, for Place;

    /// In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
    key(impl ToString).to_string() -> String, Key, for Place;

    /// Wait this long for the holder, or for a pause to end.
    /// Zero never blocks, and infinity never gives up.
    wait(Duration) -> Duration, Duration, for Run, wait_limit() or 0;

    /// If the store cannot be used, warn and run the work unlocked.
    /// Busy is still busy.
    fail_open(bool) -> bool, Flag, for Run, fails_open() or false;

    /// A run older than this is stalled.
    /// A run records it for later runs too, until one gives infinity.
    /// A status uses it over the record's.
    stalled_after(Duration) -> Duration, Duration, for Status;

    /// No success for this long is overdue.
    /// A run records it for later runs too, until one gives infinity.
    /// A status uses it over the record's.
    overdue_after(Duration) -> Duration, Duration, for Status;

    /// Run at most once in each period: a duration, or a cron expression.
    /// A duration divides a day, or is whole days. Periods follow this host's clock.
    once_per(impl Into<Period>).into() -> Period, Period, for Run;

    /// The time that this run was scheduled for, which picks its period.
    /// It may be at most five minutes ahead. The default is now.
    at(Timestamp) -> Timestamp, Time, for Run;

    /// Run again in a period whose own run failed or crashed.
    /// The work may then be done twice.
    retry_failed(bool) -> bool, Flag, for Run, retries_failed() or false;

    /// Let up to this many runs go on at once, from 1 to 1,000.
    slots(u32) -> u32, Count, for Run, slot_count() or 1;

    /// Run beside other shared holders, but never beside an ordinary one.
    /// A shared run writes no record.
    shared(bool) -> bool, Flag, for Run, is_shared() or false;

    /// Write a record of the run.
    /// Without one it only locks: nothing is written or listed.
    record(bool) -> bool, Flag, for Run, wants_record() or true;

    /// When something starts this job, as a cron expression. It is never joblock that does.
    /// Several have `;` between them, or are a list. A tick with no start is missed.
    /// It is stored for later runs too, until one gives `none`.
    schedule(impl Into<Schedule>).into() -> Schedule, Schedule, for Declaration;

    /// A start may be this late before its tick is missed.
    /// The default is the stored one, else five minutes.
    grace(Duration) -> Duration, Duration, for Declaration;

    /// Count periods and the schedule's ticks in this IANA time zone, such as `Europe/Berlin`.
    /// The default is the process's, as `date` sees it.
    zone(impl Into<String>).into() -> String, Zone, for Declaration;
}

/// One row of the table.
pub struct OptionSpec {
    /// As Rust, C and Python spell it.
    pub name: &'static str,
    /// What it takes.
    pub kind: OptionKind,
    /// `true`, `false` or a whole number, unless the option has no fixed default.
    pub default: Option<&'static str>,
    /// The lines of its help text.
    pub help: &'static [&'static str],
    applies_to: AppliesTo,
    assign: fn(&mut Options, Value) -> Result<()>,
}

/// A run takes every option, `declare` the first three sorts, a status the first two, and any other
/// call only the first.
#[derive(PartialEq)]
enum AppliesTo {
    Place,
    Status,
    Declaration,
    Run,
}

impl OptionSpec {
    /// Whether it says where the lock is, and so matters to every call.
    pub fn is_place(&self) -> bool {
        self.applies_to == AppliesTo::Place
    }

    /// Whether it means anything to a status.
    pub fn is_for_status(&self) -> bool {
        matches!(self.applies_to, AppliesTo::Place | AppliesTo::Status)
    }

    /// Whether it means anything to `declare`.
    pub fn is_for_declaring(&self) -> bool {
        self.applies_to != AppliesTo::Run
    }

    /// Sets this option. An error names it.
    pub fn set(&self, options: &mut Options, value: Value) -> Result<()> {
        let assigned = (self.assign)(options, value);
        assigned.map_err(|error| error.explaining(format_args!("invalid {}", self.name)))
    }

    /// Refuses a bad value without naming the option, for a caller that spells it otherwise.
    pub fn check(&self, value: Value) -> Result<()> {
        (self.assign)(&mut Options::default(), value)
    }
}

/// Sets one of [`OPTIONS`], by its name.
pub fn set_option(options: &mut Options, name: &str, value: Value) -> Result<()> {
    match OPTIONS.iter().find(|option| option.name == name) {
        Some(option) => option.set(options, value),
        None => Err(Error::invalid(format_args!("there is no option {name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_the_option() {
        let error = set_option(&mut Options::new(), "wait", Value::Seconds(-1.0)).unwrap_err();
        assert_eq!(error.to_string(), "invalid wait: it must be zero or more seconds, not -1");
    }

    #[test]
    fn debugging_shows_no_password() {
        let shown = format!("{:?}", Options::new().store("mysql://app:secret@db/app").slots(2));
        assert!(shown.contains("slots: Some(2)") && !shown.contains("secret"), "{shown}");
    }
}

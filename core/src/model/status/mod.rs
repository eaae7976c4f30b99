//! A job's status: its record, corrected by who really holds the lock.

mod due;
mod message;
pub mod slots;
mod words;

use std::ops::Deref;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

pub use self::words::{Alert, Refusal};
use super::content::Content;
use super::declaration::Declaration;
use super::due::accounted_in;
use super::fields::{self, Field, Fields};
use super::json;
use super::limits::Limits;
use super::look::{Holder, Look};
use super::name;
use super::notes::{NoteKind, Notes};
use crate::text::gist;
use crate::{Error, Options, Record, Result, State};

/// What is known of a job at one moment. It dereferences to its [`Record`].
///
/// While the job is running, `pid`, `host` and `started` are the present holder's, or absent if
/// the holder is unknown.
#[derive(Debug, Clone, PartialEq)]
pub struct Status {
    record: Record,
    /// The lock file, or the database's URL without its password.
    pub path: String,
    /// What wants attention.
    pub alerts: Vec<Alert>,
    /// How many runs have been refused as busy, in all.
    pub skipped: u64,
    /// How many runs a pause has refused since the last one started.
    pub held_back: u64,
    paused: bool,
    paused_name: Option<String>,
    /// When the job's pause ends. A pause may also have no end: see [`is_paused`](Self::is_paused).
    pub paused_until: Option<Timestamp>,
    /// Why it is paused.
    pub pause_reason: Option<String>,
    /// Who paused it, as `user@host`.
    pub paused_by: Option<String>,
    /// The processes that keep the lock, if the one that took it has gone and they can be seen.
    pub holders: Vec<u32>,
    /// When something starts the job, as cron expressions. It is empty if that is not known.
    pub schedule: Vec<String>,
    /// How late a start may be, if there is a schedule.
    pub grace: Option<Duration>,
    /// The schedule's time zone.
    pub zone: Option<String>,
    /// The next tick at which a run should start.
    pub next_due: Option<Timestamp>,
    /// The first tick that was missed, if no run has started since.
    pub missed_since: Option<Timestamp>,
    declaration: Option<Box<Declaration>>,
    /// No tick up to this time can be missed.
    accounted: Option<Timestamp>,
    /// The limit of a run that has no `stalled_after`.
    default_stall: Option<Duration>,
    /// When format 1 told the job's hooks of an alert.
    pub(crate) alerted: Option<Timestamp>,
    /// Whether the run that used up the latest period has failed, and the caller asks for no retry.
    needs_retry_failed: bool,
    /// Why some alert could not be raised.
    blind_spot: Option<String>,
    refusal: Option<Refusal>,
    holder: Holder,
    /// The name that the job's lock goes by, which a copied record may not have.
    pub(crate) lock_name: String,
    /// What is wrong with the way that the job is stored.
    pub(crate) warnings: Vec<String>,
    /// Whether one of those keeps its runs from starting.
    cannot_start: bool,
    /// The time of the look, by the store's clock.
    pub(crate) now: Timestamp,
}

impl Deref for Status {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl Status {
    pub(crate) fn judge(look: Look, options: &Options) -> Result<Self> {
        let (name, accounted) = (look.whole_name().to_owned(), accounted_in(&look));
        let Look { path, content, holder, inheritors, notes, now, .. } = look;
        let warnings = warnings_of(&content, &path, &notes);
        let blind_spot = blind_spot_of(&content, &path, &notes);
        let mut record = corrected(content, holder)
            .map_err(|cause| Error::store("read the damaged record in", &path, cause))?;
        if record.name.is_empty() {
            record.name.clone_from(&name);
        }
        let limits = Limits::given_in(options).over(notes.limits.unwrap_or_default());
        // A run that passes checkpoints is a daemon, and an infinite limit switches the default off.
        let has_default = limits.stalled_after.is_none() && record.last_success <= record.started;
        let default_stall =
            notes.default_stall_of(&record).filter(|_| has_default).and_then(|it| it.after);
        let job = name::job_of(&name, record.slot);
        let (pause, paused_name) = notes.pause_at(job, now).unzip();
        let tally = notes.tally.as_ref();
        let needed_to_start = [NoteKind::Pause, NoteKind::PauseOfAll, NoteKind::Period];
        let mut status = Self {
            path,
            alerts: Vec::new(),
            skipped: tally.map_or(0, |tally| tally.skipped),
            held_back: tally.map_or(0, |tally| tally.held_back_after(record.run)),
            paused: pause.is_some(),
            paused_name: paused_name.flatten().map(String::from),
            paused_until: pause.and_then(|pause| pause.until),
            pause_reason: pause.and_then(|pause| pause.reason.clone()),
            paused_by: pause.map(|pause| pause.by.clone()),
            holders: inheritors,
            schedule: Vec::new(),
            grace: None,
            zone: None,
            next_due: None,
            missed_since: None,
            declaration: notes.declaration.clone().map(Box::new),
            accounted,
            default_stall,
            alerted: tally.and_then(|tally| tally.alerted()),
            needs_retry_failed: !options.retries_failed()
                && notes.period.as_ref().is_some_and(|used| used.has_failed(&record)),
            blind_spot,
            refusal: None,
            holder,
            lock_name: name,
            warnings,
            cannot_start: notes.error_among(&needed_to_start).is_some(),
            now,
            record: record.with_limits(limits),
        };
        status.read_schedule();
        status.alerts = Alert::ALL.into_iter().filter(|&alert| status.deserves(alert)).collect();
        Ok(status)
    }

    /// A refusal is no error, whatever has happened to the record.
    pub(crate) fn of_refusal(mut look: Look, refusal: Refusal, options: &Options) -> Result<Self> {
        if look.content.is_damaged() {
            look.content = Content::Blank;
        }
        Ok(Self { refusal: Some(refusal), ..Self::judge(look, options)? })
    }

    /// Fills in what follows from the declaration.
    fn read_schedule(&mut self) {
        let Some(declared) = self.declaration.as_ref().filter(|it| !it.schedule.is_empty()) else {
            return;
        };
        self.schedule.clone_from(&declared.schedule);
        self.grace = Some(declared.grace()).filter(|grace| *grace != Duration::MAX);
        self.zone.clone_from(&declared.zone);
        match declared.timetable() {
            Ok(Some(timetable)) => {
                self.missed_since = declared.missed(&timetable, self.accounted, self.now).next();
                self.next_due =
                    timetable.next_after(self.now.max(self.accounted.unwrap_or(self.now)));
            }
            Ok(None) => {}
            Err(error) => {
                let trouble = format!("cannot read the schedule of \"{}\": {error}", self.name);
                self.warnings.push(trouble.clone());
                self.blind_spot = Some(trouble);
            }
        }
    }

    fn deserves(&self, alert: Alert) -> bool {
        let exceeds = |since: Option<Timestamp>, limit: Option<Duration>| {
            since.zip(limit).is_some_and(|(since, limit)| self.age(since) > limit)
        };
        match alert {
            Alert::Failed => self.failures > 0 || self.status == State::Failed,
            Alert::Crashed => self.status == State::Crashed,
            Alert::Stalled => {
                let limit = self.stalled_after.or(self.default_stall);
                self.status == State::Running && exceeds(self.started, limit)
            }
            Alert::Overdue => {
                // A hand-written stamp keeps no history: its one run has to stand for it.
                let only_run = self.finished.or(self.started);
                let declared = self.declaration.as_ref().map(|it| it.declared);
                let since = self.last_success.or(self.first_started).or(only_run).or(declared);
                exceeds(since, self.overdue_after)
            }
            Alert::Missed => self.missed_since.is_some() && !self.paused,
        }
    }

    /// How long before the look `time` was, by the store's clock. A time in the future is zero.
    pub fn age(&self, time: Timestamp) -> Duration {
        self.now.duration_since(time).try_into().unwrap_or_default()
    }

    /// How long the last run took, or the present one has taken so far.
    pub fn duration(&self) -> Option<Duration> {
        let end = if self.status == State::Running { self.now } else { self.finished? };
        Some(end.duration_since(self.started?).try_into().unwrap_or_default())
    }

    /// The record's `failures`, and one more for a crash that no run has counted yet. Failures
    /// that a success in another slot has cleared are not counted.
    pub fn failures_in_a_row(&self) -> u64 {
        let failures = if self.alerts.contains(&Alert::Failed) { self.failures } else { 0 };
        failures.saturating_add((self.status == State::Crashed).into())
    }

    /// Why the run that was given this status did not start. `None` for a mere look.
    pub fn refusal(&self) -> Option<Refusal> {
        self.refusal
    }

    /// Whether new runs are refused for now.
    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// Whether the job is running and its record has been deleted, so that no alert can be raised.
    pub fn record_is_missing(&self) -> bool {
        self.holder == Holder::Erased
    }

    /// Whether the job's pause or period cannot be read, which keeps its runs from starting.
    pub fn cannot_start(&self) -> bool {
        self.cannot_start
    }

    /// The name to resume, unless the job's pause is one of every job.
    #[doc(hidden)]
    pub fn paused_name(&self) -> Option<&str> {
        self.paused_name.as_deref()
    }

    /// Why the job could be in trouble and have no alert: something about it cannot be read.
    pub fn blind_spot(&self) -> Option<&str> {
        self.blind_spot.as_deref()
    }

    /// Whether this run lacks `retry_failed`, and was too soon for a period whose own run failed or
    /// crashed.
    pub fn follows_failed_period(&self) -> bool {
        self.refusal == Some(Refusal::TooSoon) && self.needs_retry_failed
    }

    /// The status as one line of JSON.
    pub fn to_json(&self) -> String {
        json::line_of(self)
    }

    /// This status with nothing in its error that the job said or printed.
    #[doc(hidden)]
    pub fn with_gist_of_error(&self) -> Self {
        let mut status = self.clone();
        status.record.error = self.error.as_deref().map(|error| gist(error).into());
        status
    }
}

impl Fields for Status {
    fn all_fields(&self) -> impl IntoIterator<Item = (&'static str, Option<Field>)> {
        let alerts = self.alerts.iter().map(|alert| Field::text(alert.as_str())).collect();
        let holders: Vec<_> = self.holders.iter().copied().map(Field::count).collect();
        let schedule: Vec<_> = self.schedule.iter().map(Field::text).collect();
        [
            ("joblock", self.joblock.map(Field::count)),
            ("name", Some(Field::text(&self.name))),
            ("status", Some(Field::text(self.status.as_str()))),
            ("pid", self.pid.map(Field::count)),
            ("host", self.host.as_ref().map(Field::text)),
            ("run", self.run.map(Field::count)),
            ("started", self.started.map(Field::Time)),
            ("finished", self.finished.map(Field::Time)),
            ("error", self.error.as_ref().map(Field::text)),
            ("exit_code", self.exit_code.map(Field::Integer)),
            ("failures", Some(Field::count(self.failures))),
            ("last_success", self.last_success.map(Field::Time)),
            ("first_started", self.first_started.map(Field::Time)),
            ("stalled_after", self.stalled_after.map(Field::seconds)),
            ("overdue_after", self.overdue_after.map(Field::seconds)),
            ("marked", self.marked.map(Field::Flag)),
            ("path", Some(Field::text(&self.path))),
            ("alerts", Some(Field::List(alerts))),
            ("skipped", Some(Field::count(self.skipped))),
            ("held_back", (self.held_back > 0).then(|| Field::count(self.held_back))),
            ("failing_since", self.failing_since.map(Field::Time)),
            ("paused", self.paused.then_some(Field::Flag(true))),
            ("paused_until", self.paused_until.map(Field::Time)),
            ("pause_reason", self.pause_reason.as_ref().map(Field::text)),
            ("paused_by", self.paused_by.as_ref().map(Field::text)),
            ("job_pid", self.job_pid.map(Field::count)),
            ("slot", self.slot.map(Field::count)),
            ("holders", (!holders.is_empty()).then_some(Field::List(holders))),
            ("schedule", (!schedule.is_empty()).then_some(Field::List(schedule))),
            ("grace", self.grace.map(Field::seconds)),
            ("zone", self.zone.as_ref().map(Field::text)),
            ("next_due", self.next_due.map(Field::Time)),
            ("missed_since", self.missed_since.map(Field::Time)),
            ("refusal", self.refusal.map(|refusal| Field::text(refusal.as_str()))),
        ]
    }
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        fields::serialize(self, to)
    }
}

/// The record as its holder bears it out, or why it cannot be read.
fn corrected(content: Content, holder: Holder) -> std::result::Result<Record, String> {
    let record = match content {
        Content::Damaged(cause) if !holder.exists() => return Err(cause),
        Content::Stamp(stamp) if !holder.exists() && stamp.status == State::Never => {
            Record::default()
        }
        Content::Record(record) if holder == Holder::Nobody => record.unheld(),
        content => content.into_record().unwrap_or_default(),
    };
    let mut record = record.with_start_of_failures();
    if holder.exists() {
        (record.status, record.finished) = (State::Running, None);
    }
    if holder.exists() && holder != Holder::Recorded {
        (record.pid, record.host, record.started) = (None, None, None);
    }
    if record.status != State::Running || record.pid.is_none() {
        record.job_pid = None;
    }
    record.unknown.clear();
    Ok(record)
}

fn blind_spot_of(content: &Content, path: &str, notes: &Notes) -> Option<String> {
    if *content == Content::Foreign {
        return Some(not_a_record(path));
    }
    notes.error_among(&[NoteKind::Declaration, NoteKind::Limits]).map(Error::to_string)
}

fn not_a_record(path: &str) -> String {
    format!("cannot read {path}: it holds data that is not a record")
}

fn warnings_of(content: &Content, path: &str, notes: &Notes) -> Vec<String> {
    let errors = notes.unreadable.iter().map(|(_, error)| error).chain(&notes.ignored);
    let mut warnings: Vec<_> = errors.map(Error::to_string).collect();
    match content {
        Content::Foreign => warnings.push(not_a_record(path)),
        Content::Record(record) if cfg!(target_os = "linux") && record.marked == Some(false) => {
            warnings.push(format!(
                "the last run could not mark the directory of {path}, \
                 so deleting that file would let in a second run"
            ));
        }
        _ => {}
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUNNING: &str = r#"{"joblock":1,"name":"job","status":"running","pid":7,
        "started":"2024-01-01T10:00:00Z","first_started":"2024-01-01T08:00:00Z",
        "stalled_after":3600,"overdue_after":14400}"#;

    fn judged(text: &str, holder: Holder, time: &str) -> Status {
        let content = Content::parse(text.as_bytes(), true);
        let now = format!("2024-01-01T{time}Z").parse().unwrap();
        let look = Look { content, ..Look::blank("job", "job.lock".into(), holder, now) };
        Status::judge(look, &Options::new()).unwrap()
    }

    #[test]
    fn the_holder_corrects_the_record() {
        for (text, holder, state, pid) in [
            (RUNNING, Holder::Recorded, State::Running, Some(7)),
            (RUNNING, Holder::Unknown, State::Running, None),
            (RUNNING, Holder::Unseen, State::Running, Some(7)),
            (RUNNING, Holder::Nobody, State::Crashed, Some(7)),
            ("42", Holder::Recorded, State::Running, Some(42)),
            ("42", Holder::Nobody, State::Never, None),
            (r#"{"status":"running"}"#, Holder::Nobody, State::Running, None),
            ("data", Holder::Unknown, State::Running, None),
            ("", Holder::Nobody, State::Never, None),
        ] {
            let status = judged(text, holder, "10:00:01");
            assert_eq!((status.status, status.pid), (state, pid), "{text} {holder:?}");
        }
    }

    #[test]
    fn alerts_come_with_time() {
        let alerts = |time| judged(RUNNING, Holder::Recorded, time).alerts;
        assert_eq!(alerts("11:00:00"), []);
        assert_eq!(alerts("11:00:01"), [Alert::Stalled]);
        assert_eq!(alerts("12:00:01"), [Alert::Stalled, Alert::Overdue]);
    }

    #[test]
    fn a_clock_that_steps_back_gives_no_negative_age() {
        let status = judged(RUNNING, Holder::Recorded, "07:00:00");
        assert_eq!((status.duration(), status.alerts.len()), (Some(Duration::ZERO), 0));
    }
}

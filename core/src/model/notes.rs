//! Notes: what is kept about a job beside its record. Each is one small JSON object that is changed
//! atomically, also by processes that do not hold the lock. Their keys are format.

use std::fmt::Display;
use std::ops::Not;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::clock::to_the_millisecond;
use super::declaration::Declaration;
use super::json;
use super::limits::Limits;
use super::name;
use super::used_period::UsedPeriod;
use crate::{Error, Record};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum NoteKind {
    Period,
    Tally,
    Limits,
    Declaration,
    Stop,
    Pause,
    /// The one note that belongs to the store, whichever job is named.
    PauseOfAll,
}

impl NoteKind {
    /// What `forget` clears.
    pub const OF_RUNS: [Self; 5] =
        [Self::Period, Self::Tally, Self::Limits, Self::Declaration, Self::Stop];
    pub const PAUSES: [Self; 2] = [Self::Pause, Self::PauseOfAll];
    pub const ALL: [Self; 7] = [
        Self::Period,
        Self::Tally,
        Self::Limits,
        Self::Declaration,
        Self::Stop,
        Self::Pause,
        Self::PauseOfAll,
    ];

    /// Its name in a store. This is format: it never changes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Period => "period",
            Self::Tally => "tally",
            Self::Limits => "limits",
            Self::Declaration => "schedule",
            Self::Stop => "stop",
            Self::Pause | Self::PauseOfAll => "pause",
        }
    }

    /// The command that replaces a damaged one.
    fn cure(self) -> &'static str {
        match self {
            Self::Pause => "joblock resume NAME",
            Self::PauseOfAll => "joblock resume --all",
            Self::Declaration => "joblock declare NAME --schedule CRON",
            _ => "joblock forget NAME",
        }
    }
}

/// A type that is stored as a note.
pub trait Note: Serialize + DeserializeOwned {
    const KIND: NoteKind;
}

/// Some of a job's notes. One that was not asked for is absent.
#[derive(Debug, Clone, Default)]
pub struct Notes {
    pub period: Option<UsedPeriod>,
    pub tally: Option<Tally>,
    /// Limits that were given outside a run of the job's own. They count over the record's.
    pub limits: Option<Limits>,
    pub declaration: Option<Declaration>,
    pub stop: Option<Stop>,
    pub pause: Option<Paused>,
    /// The pause of `NAME`, if the job is `NAME@HOST`. A store loads it with the job's own.
    pub pause_of_bare_name: Option<Paused>,
    pub pause_of_all: Option<Paused>,
    /// Why the last run could not be recorded, if a database has been told.
    pub unrecorded: Option<String>,
    pub unreadable: Vec<(NoteKind, Error)>,
    /// Why a note that is there does not count.
    pub ignored: Vec<Error>,
}

impl Notes {
    /// Takes in a note as it is stored at `place`.
    pub fn add(&mut self, kind: NoteKind, bytes: &[u8], place: impl Display) {
        let bytes = json::trim(bytes);
        if bytes.is_empty() {
            return;
        }
        let read = match kind {
            NoteKind::Period => read_into(&mut self.period, bytes),
            NoteKind::Tally => read_into(&mut self.tally, bytes),
            NoteKind::Limits => read_into(&mut self.limits, bytes),
            NoteKind::Declaration => read_into(&mut self.declaration, bytes),
            NoteKind::Stop => read_into(&mut self.stop, bytes),
            NoteKind::Pause => read_into(&mut self.pause, bytes),
            NoteKind::PauseOfAll => read_into(&mut self.pause_of_all, bytes),
        };
        if let Err(cause) = read {
            let action = format!("read the {} in", kind.as_str());
            let cause = format_args!("it is damaged ({cause}): use `{}`", kind.cure());
            self.unreadable.push((kind, Error::store(&action, place, cause)));
        }
    }

    /// Takes in the pause that `load` adds to the notes of `NAME`, if `job` is `NAME@HOST`.
    pub fn add_pause_of_bare_name(&mut self, job: &str, load: impl FnOnce(&mut Self, &str)) {
        let Some(bare_name) = name::bare(job) else { return };
        let mut loaded = Self::default();
        load(&mut loaded, bare_name);
        self.pause_of_bare_name = loaded.pause;
        self.unreadable.extend(loaded.unreadable);
        self.ignored.extend(loaded.ignored);
    }

    /// Why one of these notes could not be read, if one could not.
    pub fn error_among(&self, kinds: &[NoteKind]) -> Option<&Error> {
        self.unreadable.iter().find(|(kind, _)| kinds.contains(kind)).map(|(_, error)| error)
    }

    /// Of the pauses that cover the job, the one that ends last, unless it is over. With it comes
    /// the name that was paused, which a pause of every job lacks.
    pub fn pause_at<'a>(&self, job: &'a str, now: Timestamp) -> Option<(&Paused, Option<&'a str>)> {
        let pauses = [
            (self.pause_of_all.as_ref().filter(|pause| !pause.spares(job)), None),
            (self.pause_of_bare_name.as_ref(), name::bare(job)),
            (self.pause.as_ref(), Some(job)),
        ];
        let pauses = pauses.into_iter().filter_map(|(pause, name)| Some((pause?, name)));
        let longest = pauses.max_by_key(|(pause, _)| pause.until.unwrap_or(Timestamp::MAX));
        longest.filter(|(pause, _)| pause.is_on(now))
    }

    /// The request that the run with this record should stop, if there is one.
    pub fn stop_of(&self, record: &Record) -> Option<&Stop> {
        self.stop.as_ref().filter(|stop| stop.started == record.started)
    }

    /// How many runs the one with this record has made skip.
    pub fn skipped_by(&self, record: &Record) -> u64 {
        self.tally.as_ref().map_or(0, |tally| tally.skipped_by(record))
    }

    pub fn default_stall_of(&self, record: &Record) -> Option<DefaultStall> {
        self.tally.as_ref()?.default_stall.filter(|stall| stall.started == record.started)
    }

    pub fn tells_of_slots(&self) -> bool {
        self.tally.as_ref().is_some_and(|tally| tally.has_slots)
    }

    /// Whether there is anything for `forget` to clear.
    pub fn has_any_of_runs(&self) -> bool {
        self.period.is_some()
            || self.tally.is_some()
            || self.limits.is_some()
            || self.declaration.is_some()
            || self.stop.is_some()
            || self.unrecorded.is_some()
            || self.error_among(&NoteKind::OF_RUNS).is_some()
    }
}

fn read_into<T: DeserializeOwned>(note: &mut Option<T>, bytes: &[u8]) -> serde_json::Result<()> {
    *note = Some(serde_json::from_slice(bytes)?);
    Ok(())
}

/// What to store in place of `old`, or `None` if that is the same. `change` is given `None` for no
/// note or a damaged one. The keys of later releases are carried along.
pub fn rewritten<T: Note>(
    old: &[u8],
    change: impl FnOnce(Option<T>) -> Option<T>,
) -> Option<Vec<u8>> {
    #[derive(Serialize, Deserialize)]
    struct Stored<T> {
        #[serde(flatten)]
        note: T,
        #[serde(flatten)]
        unknown: Map<String, Value>,
    }
    let old = json::trim(old);
    let (note, mut unknown) = match serde_json::from_slice::<Stored<T>>(old) {
        Ok(stored) => (Some(stored.note), stored.unknown),
        Err(_) => (None, Map::new()),
    };
    unknown.remove("joblock");
    let new = change(note).map_or(Vec::new(), |note| json::signed(&Stored { note, unknown }));
    (new != old).then_some(new)
}

impl Note for UsedPeriod {
    const KIND: NoteKind = NoteKind::Period;
}

impl Note for Declaration {
    const KIND: NoteKind = NoteKind::Declaration;
}

impl Note for Limits {
    const KIND: NoteKind = NoteKind::Limits;
}

/// What processes that do not hold the lock count.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// Runs refused as busy, in all.
    pub skipped: u64,
    /// The start of the latest run that was in their way, and how many it made skip.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped_by: Option<(Timestamp, u64)>,
    /// That run's number, since two runs can start in one millisecond.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped_by_run: Option<u64>,
    /// When it last made one skip.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_skip: Option<Timestamp>,
    /// The number of the latest run before a pause refused some, and how many it refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    held_back_after: Option<(u64, u64)>,
    /// Whether a recorded run has had another slot than the first.
    #[serde(skip_serializing_if = "Not::not")]
    has_slots: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_stall: Option<DefaultStall>,
    /// In format 1: when the job's hooks were told of its failures.
    #[serde(skip_serializing_if = "Option::is_none")]
    alerted_of_failure: Option<Timestamp>,
    /// In format 1: the start of the run that they were told is stalled.
    #[serde(skip_serializing_if = "Option::is_none")]
    alerted_of_stall: Option<Timestamp>,
}

/// No run is stalled by default before it is this old.
pub const SOONEST_DEFAULT_STALL: Duration = Duration::from_hours(1);

/// When the run that `started` then is stalled, unless it is given a limit. `None` is never.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DefaultStall {
    pub started: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "json::seconds")]
    pub after: Option<Duration>,
}

impl Note for Tally {
    const KIND: NoteKind = NoteKind::Tally;
}

impl Tally {
    /// When format 1 last told the job's hooks of an alert, if no recovery has followed.
    pub fn alerted(&self) -> Option<Timestamp> {
        self.alerted_of_failure.max(self.alerted_of_stall)
    }

    pub fn with_slots(self) -> Self {
        Self { has_slots: true, ..self }
    }

    /// Counts a run that found the lock busy, and against the `holder` too if that is known.
    pub fn count_skip(&mut self, holder: Option<&Record>, now: Timestamp) {
        self.skipped = self.skipped.saturating_add(1);
        if let Some(holder) = holder {
            let count = self.skipped_by(holder).saturating_add(1);
            self.skipped_by = holder.started.map(|started| (started, count));
            self.skipped_by_run = holder.run;
            self.last_skip = Some(to_the_millisecond(now));
        }
    }

    pub fn last_skip_by(&self, holder: &Record) -> Option<Timestamp> {
        self.last_skip.filter(|_| self.skipped_by(holder) > 0)
    }

    fn skipped_by(&self, holder: &Record) -> u64 {
        let Some((started, count)) = self.skipped_by else { return 0 };
        let is_another = self.skipped_by_run.is_some_and(|run| Some(run) != holder.run);
        if holder.started == Some(started) && !is_another { count } else { 0 }
    }

    /// Counts a run that a pause has refused since the run numbered `latest`.
    pub fn count_held_back(&mut self, latest: Option<u64>) {
        let count = self.held_back_after(latest).saturating_add(1);
        self.held_back_after = Some((latest.unwrap_or(0), count));
    }

    pub fn held_back_after(&self, latest: Option<u64>) -> u64 {
        match self.held_back_after {
            Some((run, count)) if run == latest.unwrap_or(0) => count,
            _ => 0,
        }
    }
}

/// A pause of one job.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Paused {
    pub by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// By the store's clock. `None` is no end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The jobs that a pause of every job leaves out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
}

/// A pause of every job.
#[derive(Serialize, Deserialize)]
pub struct AllPaused(pub Paused);

impl Note for Paused {
    const KIND: NoteKind = NoteKind::Pause;
}

impl Note for AllPaused {
    const KIND: NoteKind = NoteKind::PauseOfAll;
}

impl Paused {
    fn spares(&self, job: &str) -> bool {
        self.except.iter().any(|spared| name::covers(spared, job))
    }

    pub fn is_on(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|end| now < end)
    }
}

/// A request that the run which `started` then should stop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub(crate) started: Option<Timestamp>,
    /// When it was made, by the store's clock. That alone tells which unrecorded run it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) asked: Option<Timestamp>,
    /// Who asked, as `user@host`.
    pub by: String,
    /// How long the job is to be given between TERM and KILL, if not its usual time.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "json::seconds")]
    pub kill_after: Option<Duration>,
    /// Whether the holder is being sent signals, so that a tidy exit is not the end of its work.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) signalled: bool,
}

impl Note for Stop {
    const KIND: NoteKind = NoteKind::Stop;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_runs_that_start_in_one_millisecond_have_their_own_skips() {
        let start = |last: Record| last.next("job", 1, (7, "web1"), Timestamp::UNIX_EPOCH);
        let first = start(Record::default());
        let second = start(first.clone());
        let mut tally = Tally::default();
        tally.count_skip(Some(&first), Timestamp::UNIX_EPOCH);
        assert_eq!((tally.skipped_by(&first), tally.skipped_by(&second)), (1, 0));
        tally.count_skip(Some(&second), Timestamp::UNIX_EPOCH);
        assert_eq!((tally.skipped_by(&second), tally.skipped), (1, 2));
    }
}

//! The options that every front end shares.

pub mod table;

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::clock::Clock;
use crate::wrapper::Asker;
use crate::{Error, Period, Result};

const MOST_SLOTS: u32 = 1000;

pub(crate) type Cancel = dyn Fn() -> bool + Send + Sync;

/// Where a lock lives and how it is taken.
///
/// ```
/// use std::time::Duration;
///
/// let options = joblock::Options::new()
///     .store("/var/lib/myapp/locks")
///     .wait(Duration::from_secs(30))
///     .overdue_after(Duration::from_secs(26 * 3600));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) store: Option<OsString>,
    pub(crate) path: Option<PathBuf>,
    pub(crate) key: Option<String>,
    pub(crate) wait: Option<Duration>,
    pub(crate) fail_open: Option<bool>,
    pub(crate) stalled_after: Option<Duration>,
    pub(crate) overdue_after: Option<Duration>,
    pub(crate) once_per: Option<Period>,
    pub(crate) at: Option<Timestamp>,
    pub(crate) retry_failed: Option<bool>,
    pub(crate) slots: Option<u32>,
    pub(crate) shared: Option<bool>,
    pub(crate) record: Option<bool>,
    pub(crate) cancel: Option<Arc<Cancel>>,
    pub(crate) wrapper: Asker,
    pub(crate) clock: Clock,
}

impl Options {
    /// The defaults: never wait, never run unlocked.
    pub fn new() -> Self {
        Self::default()
    }

    /// A directory, or a `mysql://`, `mariadb://`, `postgres://` or `postgresql://` URL.
    ///
    /// The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`, else
    /// `/tmp` (Windows: `%ProgramData%\joblock`).
    pub fn store(mut self, store: impl Into<OsString>) -> Self {
        self.store = Some(store.into());
        self
    }

    /// Locks exactly this file or directory, to share it with `flock(1)` or an older script.
    ///
    /// Unless its name ends in `.lock` it may be somebody's data, so it is never written.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// In a database, uses exactly this lock name (MySQL) or integer (PostgreSQL).
    pub fn key(mut self, key: impl ToString) -> Self {
        self.key = Some(key.to_string());
        self
    }

    /// How long to wait for the holder, or for a pause to end. Zero never blocks, and
    /// [`Duration::MAX`] never gives up.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = Some(wait);
        self
    }

    /// If the store cannot be used, warns and runs the work unlocked. Busy is still busy.
    pub fn fail_open(mut self, fail_open: bool) -> Self {
        self.fail_open = Some(fail_open);
        self
    }

    /// A run older than this is stalled. A run records it for later runs too, until
    /// one gives [`Duration::MAX`]. A status uses it over the record's.
    pub fn stalled_after(mut self, limit: Duration) -> Self {
        self.stalled_after = Some(limit);
        self
    }

    /// No success for this long is overdue. A run records it for later runs too, until
    /// one gives [`Duration::MAX`]. A status uses it over the record's.
    pub fn overdue_after(mut self, limit: Duration) -> Self {
        self.overdue_after = Some(limit);
        self
    }

    /// Starts at most one run in each period, by this host's clock and time zone.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let hourly = joblock::Options::new().once_per(Duration::from_secs(3600));
    /// let on_mondays = joblock::Options::new().once_per("30 2 * * MON");
    /// ```
    pub fn once_per(mut self, period: impl Into<Period>) -> Self {
        self.once_per = Some(period.into());
        self
    }

    /// The time that this run was scheduled for, which picks its period. The default is now.
    pub fn at(mut self, time: Timestamp) -> Self {
        self.at = Some(time);
        self
    }

    /// Starts again in a period whose own run failed or crashed, so the work may be done twice.
    pub fn retry_failed(mut self, retry_failed: bool) -> Self {
        self.retry_failed = Some(retry_failed);
        self
    }

    /// Lets up to this many runs go on at once, from 1 to 1,000.
    pub fn slots(mut self, slots: u32) -> Self {
        self.slots = Some(slots);
        self
    }

    /// Runs beside other shared holders, but never beside an ordinary one. It writes no record.
    pub fn shared(mut self, shared: bool) -> Self {
        self.shared = Some(shared);
        self
    }

    /// With `false`, only locks: nothing is written or listed.
    pub fn record(mut self, record: bool) -> Self {
        self.record = Some(record);
        self
    }

    /// Gives up a wait, with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled), once `cancel`
    /// answers true. It is asked on the waiting thread, several times a second.
    pub fn cancel_when(mut self, cancel: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.cancel = Some(Arc::new(cancel));
        self
    }

    pub(crate) fn slot_count(&self) -> u32 {
        self.slots.unwrap_or(1)
    }

    pub(crate) fn wait_limit(&self) -> Duration {
        self.wait.unwrap_or_default()
    }

    pub(crate) fn fails_open(&self) -> bool {
        self.fail_open.unwrap_or(false)
    }

    pub(crate) fn retries_failed(&self) -> bool {
        self.retry_failed.unwrap_or(false)
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.shared.unwrap_or(false)
    }

    /// Whether nothing at all is to be stored, not even that the run was refused.
    pub(crate) fn only_locks(&self) -> bool {
        !self.record.unwrap_or(true)
    }

    pub(crate) fn writes_record(&self) -> bool {
        !self.only_locks() && !self.is_shared()
    }

    /// Refuses the mixes that mean nothing for a run.
    pub(crate) fn check(&self) -> Result<()> {
        let (periodic, slots) = (self.once_per.is_some(), self.slot_count());
        let problem = match slots {
            0 => "slots must be at least 1",
            _ if slots > MOST_SLOTS => "slots must be at most 1,000",
            2.. if periodic => "once_per cannot be used with slots: a period has one run",
            2.. if self.is_shared() => "slots cannot be used with shared, which has no limit",
            2.. if self.path.is_some() => "slots cannot be used with path, which is one lock",
            2.. if self.key.is_some() => "slots cannot be used with key, which is one lock",
            2.. if self.wrapper.lend => "slots cannot be used with --lend",
            _ if periodic && self.is_shared() => {
                "once_per cannot be used with shared: it needs a record"
            }
            _ if periodic && self.only_locks() => "once_per cannot be used without a record",
            _ if !periodic && self.at.is_some() => "at picks a period, so it needs once_per",
            _ if !periodic && self.retries_failed() => "retry_failed needs once_per",
            _ => return Ok(()),
        };
        Err(Error::invalid(problem))
    }
}

/// Leaves out the store, whose URL may hold a password.
impl fmt::Debug for Options {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Options")
            .field("path", &self.path)
            .field("key", &self.key)
            .field("wait", &self.wait)
            .field("fail_open", &self.fail_open)
            .field("stalled_after", &self.stalled_after)
            .field("overdue_after", &self.overdue_after)
            .field("once_per", &self.once_per)
            .field("at", &self.at)
            .field("retry_failed", &self.retry_failed)
            .field("slots", &self.slot_count())
            .field("shared", &self.shared)
            .field("record", &self.record)
            .finish_non_exhaustive()
    }
}

//! The options that every front end shares.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::{Error, Result};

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
    pub(crate) wait: Duration,
    pub(crate) fail_open: bool,
    pub(crate) stalled_after: Option<Duration>,
    pub(crate) overdue_after: Option<Duration>,
    pub(crate) cancel: Option<Arc<Cancel>>,
}

impl Options {
    /// The defaults: never wait, never run unlocked.
    pub fn new() -> Self {
        Self::default()
    }

    /// A directory, or a `mysql://`, `mariadb://`, `postgres://` or `postgresql://` URL.
    ///
    /// The default is a non-empty `JOBLOCK_STORE`, else `/tmp` (Windows: `%ProgramData%\joblock`).
    pub fn store(mut self, store: impl Into<OsString>) -> Self {
        self.store = Some(store.into());
        self
    }

    /// Locks exactly this file, to share it with `flock(1)` or an older script.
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

    /// How long to wait for the holder. Zero never blocks, and [`Duration::MAX`] never gives up.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    /// If the store cannot be used, warns and runs the work unlocked. Busy is still busy.
    pub fn fail_open(mut self, fail_open: bool) -> Self {
        self.fail_open = fail_open;
        self
    }

    /// A run older than this is stalled. A run records it; a status uses it over the record's.
    pub fn stalled_after(mut self, limit: Duration) -> Self {
        self.stalled_after = Some(limit);
        self
    }

    /// No success for this long is overdue. A run records it; a status uses it over the record's.
    pub fn overdue_after(mut self, limit: Duration) -> Self {
        self.overdue_after = Some(limit);
        self
    }

    /// Gives up a wait, with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled), once `cancel`
    /// answers true. It is asked on the waiting thread, several times a second.
    pub fn cancel_when(mut self, cancel: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.cancel = Some(Arc::new(cancel));
        self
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
            .finish_non_exhaustive()
    }
}

/// The duration that `option` was given in seconds. Infinity is [`Duration::MAX`].
pub fn seconds(option: &str, value: f64) -> Result<Duration> {
    if value >= 0.0 {
        Ok(Duration::try_from_secs_f64(value).unwrap_or(Duration::MAX))
    } else {
        Err(Error::invalid(format_args!("{option} must be zero or more seconds, not {value}")))
    }
}

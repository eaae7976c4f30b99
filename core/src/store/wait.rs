//! How long an attempt may wait for the holder.

use std::time::{Duration, Instant};

use crate::options::Cancel;
use crate::{Error, ErrorKind, Options, Result};

/// The longest that a waiter sleeps before it looks up again.
const LONGEST_NAP: Duration = Duration::from_millis(250);

pub struct Wait<'a> {
    start: Instant,
    limit: Duration,
    cancel: Option<&'a Cancel>,
}

impl<'a> Wait<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { start: Instant::now(), limit: options.wait, cancel: options.cancel.as_deref() }
    }

    /// How long to block next, or `None` when the time is up.
    pub fn next_nap(&self) -> Result<Option<Duration>> {
        let left = self.limit.saturating_sub(self.start.elapsed());
        if left.is_zero() {
            Ok(None)
        } else if self.cancel.is_some_and(|cancel| cancel()) {
            Err(Error::new(ErrorKind::Cancelled, "the wait for the lock was cancelled"))
        } else {
            Ok(Some(left.min(LONGEST_NAP)))
        }
    }
}

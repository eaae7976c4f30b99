//! What stands in for Linux's lock table and inotify on the platforms that have neither.

use std::path::Path;
use std::time::Duration;

use super::FileId;

/// There is no table to read: a probe sees all that can be seen.
pub struct LockTable;

impl LockTable {
    pub fn read() -> Self {
        Self
    }

    pub fn has(&self, _file: FileId) -> bool {
        false
    }
}

/// Nothing reports an unlock, so a waiter naps.
pub struct Watch;

impl Watch {
    /// The longest that a free lock goes unnoticed.
    const LONGEST_NAP: Duration = Duration::from_millis(50);

    pub fn new() -> Self {
        Self
    }

    pub fn sleep(&mut self, _file: &Path, nap: Duration) -> bool {
        std::thread::sleep(nap.min(Self::LONGEST_NAP));
        false
    }

    pub fn stop(&mut self) {}
}

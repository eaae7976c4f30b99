//! What stands in, on other platforms, for what only Linux has.

use std::ffi::OsStr;
use std::fs::File;
use std::hash::Hash;
use std::path::Path;
use std::time::Duration;

use super::{Ancestor, FileId};

/// There is no table to read: a probe sees all that can be seen.
pub struct LockTable;

impl LockTable {
    pub fn read() -> Self {
        Self
    }

    pub fn has(&self, _file: FileId) -> bool {
        false
    }

    pub fn takers_of(&self, _file: &Path) -> Vec<u32> {
        Vec::new()
    }
}

/// Nothing reports an unlock, so a waiter polls.
pub struct Watch;

impl Watch {
    /// The longest that a free lock goes unnoticed.
    const LONGEST_SLEEP: Duration = Duration::from_millis(50);

    pub fn new(_directory: &Path, _purpose: &impl Hash) -> Self {
        Self
    }

    pub fn sleep(&mut self, _file: &Path, short: Duration, _long: Duration) -> bool {
        std::thread::sleep(short.min(Self::LONGEST_SLEEP));
        false
    }

    pub fn stop(&mut self) {}
}

/// No mark outlives its file.
pub struct Marks;

impl Marks {
    pub fn wide_ones_of(_directory: Option<&File>) -> Self {
        Self
    }

    pub fn has_any_but<'a>(
        self,
        _names: impl Iterator<Item = &'a OsStr>,
        _: Option<&File>,
    ) -> bool {
        false
    }
}

/// Whether a mark failed for a reason that the next run may not meet: here it always does.
pub fn is_passing(_cause: &std::io::Error) -> bool {
    true
}

/// No cleaner here spares a directory that is locked.
pub fn is_beneath_temporary(_directory: &Path) -> bool {
    false
}

/// They cannot be seen.
pub fn ancestors() -> Vec<Ancestor> {
    Vec::new()
}

/// They cannot be seen.
pub fn processes_holding(_file: &Path) -> Vec<u32> {
    Vec::new()
}

/// It cannot be told.
pub fn has_other_threads() -> Option<bool> {
    None
}

/// Whether this is the thread that the process began with. Where that cannot be told, any is.
pub fn is_main_thread() -> bool {
    // SAFETY: the call takes nothing and cannot fail.
    #[cfg(any(target_os = "macos", target_os = "freebsd"))]
    return unsafe { libc::pthread_main_np() } != 0;
    #[cfg(not(any(target_os = "macos", target_os = "freebsd")))]
    true
}

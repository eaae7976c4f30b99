//! The kernel's table of locks, where holders that leave no mark can be found.

use std::collections::HashSet;

use crate::sys::FileId;

/// The files that have an `flock` on them, from processes in this pid namespace.
pub struct LockTable(HashSet<FileId>);

impl LockTable {
    /// This takes several milliseconds, and holds up all locking on the host meanwhile.
    pub fn read() -> Self {
        let table = std::fs::read_to_string("/proc/locks").unwrap_or_default();
        Self(table.lines().filter_map(flocked_file).collect())
    }

    pub fn has(&self, file: FileId) -> bool {
        self.0.contains(&file)
    }
}

/// Reads `7: FLOCK  ADVISORY  WRITE 4242 fe:00:1234 0 EOF`. A waiter's line has `->` for a type.
fn flocked_file(line: &str) -> Option<FileId> {
    let mut words = line.split_whitespace();
    words.nth(1).filter(|&kind| kind == "FLOCK")?;
    let mut numbers = words.nth(3)?.split(':');
    let mut hex = || u32::from_str_radix(numbers.next()?, 16).ok();
    let device = rustix::fs::makedev(hex()?, hex()?);
    Some(FileId { device, inode: numbers.next()?.parse().ok()? })
}

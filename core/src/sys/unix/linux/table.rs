//! The kernel's table of locks, where holders that leave no mark can be found.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::sys::FileId;

/// The kernel gives a page for each read, or more if one entry needs it.
const ONE_READ: usize = 64 * 1024;
/// A table that is shorter than this did not fill the smallest page.
const SHORT_TABLE: usize = 3 * 1024;
const MOST_PASSES: u32 = 3;

/// The files that have an `flock` on them, and the processes in this pid namespace that took it.
pub struct LockTable(HashMap<FileId, BTreeSet<u32>>);

impl LockTable {
    /// This takes several milliseconds, and holds up all locking on the host meanwhile.
    ///
    /// Each read goes on from a line's number, so a lock that ends between two reads makes another
    /// be skipped. A table that takes several reads is therefore read several times.
    pub fn read() -> Self {
        let mut table = Self(HashMap::new());
        for _ in 0..MOST_PASSES {
            let text = read_once().unwrap_or_default();
            for (file, pid) in String::from_utf8_lossy(&text).lines().filter_map(flock_of) {
                table.0.entry(file).or_default().insert(pid);
            }
            if text.len() < SHORT_TABLE {
                break;
            }
        }
        table
    }

    pub fn has(&self, file: FileId) -> bool {
        self.0.contains_key(&file)
    }

    /// The processes that took this file's lock. They may have ended and left it to others.
    pub fn takers_of(&self, file: &Path) -> Vec<u32> {
        let facts = super::facts_at(rustix::fs::CWD, file).ok();
        facts.and_then(|facts| self.0.get(&facts.id)).into_iter().flatten().copied().collect()
    }
}

fn read_once() -> io::Result<Vec<u8>> {
    let (mut file, mut text, mut page) =
        (File::open("/proc/locks")?, Vec::new(), vec![0; ONE_READ]);
    loop {
        match file.read(&mut page)? {
            0 => return Ok(text),
            length => text.extend(&page[..length]),
        }
    }
}

/// Reads `7: FLOCK  ADVISORY  WRITE 4242 fe:00:1234 0 EOF`. A waiter's line has `->` for a type.
fn flock_of(line: &str) -> Option<(FileId, u32)> {
    let mut words = line.split_whitespace();
    words.nth(1).filter(|&kind| kind == "FLOCK")?;
    let pid = words.nth(2)?.parse().unwrap_or(0);
    let mut numbers = words.next()?.split(':');
    let mut hex = || u32::from_str_radix(numbers.next()?, 16).ok();
    let device = rustix::fs::makedev(hex()?, hex()?);
    Some((FileId { device, inode: numbers.next()?.parse().ok()? }, pid))
}

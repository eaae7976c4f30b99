//! The mark: the two bytes after the lock's.
//!
//! Windows shows a lock only to someone who tries to take it, and a monitor that tried the lock
//! itself would make real runs skip. So the holder locks these bytes too, and monitors try them
//! instead. A monitor in the way delays the holder's mark, and never decides who runs.

use std::fs::File;
use std::io;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::byte::Byte;
use crate::sys::{Marking, Probe};

/// How long to outwait monitors. One that is suspended in mid-probe must not hold up the run.
const PROBING_TIME: Duration = Duration::from_secs(1);

/// Shared holders would keep one another from marking, so they leave no mark.
pub fn mark(file: &File, shared: bool) -> Marking {
    if shared {
        Marking::Unsupported
    } else if claim(Byte::NARROW, file) {
        Marking::Set
    } else {
        Marking::Failed(io::Error::other("a monitor is in the way"))
    }
}

pub fn widen_mark(file: &File) {
    claim(Byte::WIDE, file);
}

pub fn unmark(file: &File) {
    Byte::WIDE.unlock(file);
    Byte::NARROW.unlock(file);
}

pub fn probe(file: &File) -> Probe {
    match is_claimed(Byte::NARROW, file) {
        Ok(true) if is_claimed(Byte::WIDE, file).unwrap_or(false) => Probe::Wide,
        Ok(true) => Probe::Narrow,
        Ok(false) => Probe::Unmarked,
        Err(_) => Probe::Hidden,
    }
}

fn claim(byte: Byte, file: &File) -> bool {
    let start = Instant::now();
    loop {
        match byte.try_lock(file) {
            Ok(false) if start.elapsed() < PROBING_TIME => sleep(Duration::from_micros(200)),
            locked => return locked.unwrap_or(false),
        }
    }
}

/// The lock is shared, so that monitors do not take one another for holders.
fn is_claimed(byte: Byte, file: &File) -> io::Result<bool> {
    let free = byte.try_lock_shared(file)?;
    if free {
        byte.unlock(file);
    }
    Ok(!free)
}

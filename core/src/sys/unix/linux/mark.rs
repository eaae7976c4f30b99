//! The mark: a read lock on one byte of the lock file's *directory*.
//!
//! `flock` has two gaps. It belongs to the file, so after `rm job.lock` a second run locks a new
//! file and both run. And it can only be probed by taking it, which makes real runs skip. A byte
//! of the directory outlives the file, and `F_OFD_GETLK` sees it without taking anything, from any
//! pid namespace. A directory takes only read locks, so holders set the mark first and then look
//! for one another: of any two, at least one sees the other.
//!
//! A holder marks the first byte, and the second too once it has written the record. A shared
//! holder marks the third. The offsets are file format.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

use libc::{F_OFD_GETLK, F_OFD_SETLK, F_RDLCK, F_UNLCK, F_WRLCK, c_int};

use crate::sys::{Marking, Probe};

const NARROW: Range<u64> = 0..1;
const WIDE: Range<u64> = 0..2;
const SHARED: Range<u64> = 2..3;
const ALL: Range<u64> = 0..3;
/// Every mark lies below this.
const END: u64 = 1 << 62;

/// Marks are four bytes apart, so that the kernel never joins two of them into one range.
fn offset(name: &OsStr) -> u64 {
    let fnv1a = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    (name.as_bytes().iter().fold(0xcbf2_9ce4_8422_2325, fnv1a) >> 4) * 4
}

/// The bytes of a directory that belong to one lock file.
struct Bytes<'a> {
    directory: &'a File,
    start: u64,
}

impl<'a> Bytes<'a> {
    fn of(directory: Option<&'a File>, name: &OsStr) -> Option<Self> {
        Some(Self { directory: directory?, start: offset(name) })
    }

    fn at(&self, bytes: Range<u64>) -> Range<u64> {
        self.start + bytes.start..self.start + bytes.end
    }

    fn set(&self, kind: c_int, bytes: Range<u64>) -> io::Result<()> {
        request(self.directory, F_OFD_SETLK, kind, self.at(bytes)).map(drop)
    }

    /// Somebody else's lock on these bytes. The kernel reports only one, so a lock that is not a
    /// mark may be hiding one that is.
    fn other(&self, bytes: Range<u64>) -> io::Result<Probe> {
        Ok(match other_lock(self.directory, self.at(bytes))? {
            None => Probe::Unmarked,
            Some(found) if found == self.at(NARROW) => Probe::Narrow,
            Some(found) if found == self.at(WIDE) => Probe::Wide,
            Some(found) if found == self.at(SHARED) => Probe::Shared,
            Some(_) => Probe::Hidden,
        })
    }
}

pub fn mark(directory: Option<&File>, name: &OsStr, shared: bool) -> Marking {
    let Some(bytes) = Bytes::of(directory, name) else {
        return Marking::Failed(io::Error::other("it may not be read"));
    };
    let (ours, rivals) = if shared { (SHARED, NARROW) } else { (NARROW, ALL) };
    let set = bytes.set(F_RDLCK, ours);
    // An earlier holder's mark counts even if ours could not be set.
    match (set, bytes.other(rivals)) {
        (_, Ok(rival)) if rival.is_mark() => Marking::RivalFound,
        (Err(cause), _) | (_, Err(cause)) => Marking::Failed(cause),
        (Ok(()), Ok(Probe::Unmarked)) => Marking::Set,
        (Ok(()), Ok(_)) => Marking::Failed(io::Error::other("another program has locked it")),
    }
}

/// Whether a mark failed for a reason that the next run may not meet.
pub fn is_passing(cause: &io::Error) -> bool {
    matches!(cause.raw_os_error(), Some(libc::ENOLCK | libc::ENOMEM | libc::EINTR | libc::EIO))
}

pub fn widen_mark(directory: Option<&File>, name: &OsStr) {
    if let Some(bytes) = Bytes::of(directory, name) {
        // If this fails, monitors call the holder unknown.
        let _ = bytes.set(F_RDLCK, WIDE);
    }
}

pub fn unmark(directory: Option<&File>, name: &OsStr) {
    if let Some(bytes) = Bytes::of(directory, name) {
        // If this fails, closing the directory still drops the mark.
        let _ = bytes.set(F_UNLCK, ALL);
    }
}

pub fn probe(directory: Option<&File>, name: &OsStr, _file: Option<&File>) -> Probe {
    let Some(bytes) = Bytes::of(directory, name) else { return Probe::Hidden };
    match bytes.other(ALL) {
        // A contender's passing mark can stand in front of the holder's.
        Ok(Probe::Narrow | Probe::Shared) if matches!(bytes.other(1..2), Ok(Probe::Wide)) => {
            Probe::Wide
        }
        found => found.unwrap_or(Probe::Hidden),
    }
}

/// Where a directory had wide marks, at one time.
pub struct Marks(HashSet<u64>);

impl Marks {
    pub fn wide_ones_of(directory: Option<&File>) -> Self {
        let mut marks = HashSet::new();
        let mut unsearched = Vec::from_iter(Some(0..END));
        while let Some((range, directory)) = unsearched.pop().zip(directory) {
            if let Ok(Some(found)) = other_lock(directory, range.clone()) {
                if found.start % 4 == 0 && found.end - found.start == 2 {
                    marks.insert(found.start);
                }
                let either_side = [range.start..found.start, found.end..range.end];
                unsearched.extend(either_side.into_iter().filter(|side| !side.is_empty()));
            }
        }
        Self(marks)
    }

    /// Whether one that belongs to none of these files still stands.
    pub fn has_any_but<'a>(
        mut self,
        names: impl Iterator<Item = &'a OsStr>,
        directory: Option<&File>,
    ) -> bool {
        for name in names {
            self.0.remove(&offset(name));
        }
        let Some(directory) = directory else { return false };
        self.0
            .into_iter()
            .any(|start| matches!(Bytes { directory, start }.other(1..2), Ok(Probe::Wide)))
    }
}

fn other_lock(directory: &File, bytes: Range<u64>) -> io::Result<Option<Range<u64>>> {
    let found = request(directory, F_OFD_GETLK, F_WRLCK, bytes)?;
    let start = found.l_start as u64;
    // A length of zero is a lock with no end.
    let end = if found.l_len == 0 { u64::MAX } else { start + found.l_len as u64 };
    Ok((c_int::from(found.l_type) != F_UNLCK).then_some(start..end))
}

fn request(
    directory: &File,
    command: c_int,
    kind: c_int,
    bytes: Range<u64>,
) -> io::Result<libc::flock> {
    // SAFETY: all zeros is a valid `flock`, with the `l_pid` that these commands require.
    let mut range: libc::flock = unsafe { std::mem::zeroed() };
    range.l_type = kind as _;
    range.l_start = bytes.start.try_into().map_err(io::Error::other)?;
    range.l_len = (bytes.end - bytes.start).try_into().map_err(io::Error::other)?;
    // SAFETY: both commands take a pointer to a `flock`, which outlives the call.
    match unsafe { libc::fcntl(directory.as_raw_fd(), command, &mut range) } {
        0 => Ok(range),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_offsets() {
        assert_eq!(offset("backup.lock".as_ref()), 2_761_392_555_173_728_104);
        assert_eq!(offset("a%2Fb.lock".as_ref()), 2_731_470_633_965_215_624);
    }
}

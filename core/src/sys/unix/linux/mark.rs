//! The mark: a read lock on one byte of the lock file's *directory*.
//!
//! `flock` has two gaps. It belongs to the file, so after `rm job.lock` a second run locks a new
//! file and both run. And it can only be probed by taking it, which makes real runs skip. A byte
//! of the directory outlives the file, and `F_OFD_GETLK` sees it without taking anything, from any
//! pid namespace. A directory takes only read locks, so holders set the mark first and then look
//! for one another: of any two, at least one sees the other.
//!
//! The offsets are file format.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

use libc::{F_OFD_GETLK, F_OFD_SETLK, F_RDLCK, F_UNLCK, F_WRLCK, c_int, off_t};

use crate::sys::{Marking, Probe};

/// Marks are four bytes apart, so that the kernel never joins two of them into one range.
fn offset(name: &OsStr) -> u64 {
    let fnv1a = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    (name.as_bytes().iter().fold(0xcbf2_9ce4_8422_2325, fnv1a) >> 4) * 4
}

/// The two bytes of a directory that belong to one lock file.
struct Bytes<'a> {
    directory: &'a File,
    start: off_t,
}

impl<'a> Bytes<'a> {
    fn of(directory: Option<&'a File>, name: &OsStr) -> Option<Self> {
        Some(Self { directory: directory?, start: offset(name).try_into().ok()? })
    }

    fn request(
        &self,
        command: c_int,
        kind: c_int,
        skip: off_t,
        length: off_t,
    ) -> Option<libc::flock> {
        // SAFETY: all zeros is a valid `flock`, with the `l_pid` that these commands require.
        let mut range: libc::flock = unsafe { std::mem::zeroed() };
        (range.l_type, range.l_start, range.l_len) = (kind as _, self.start + skip, length);
        // SAFETY: both commands take a pointer to a `flock`, which outlives the call.
        (unsafe { libc::fcntl(self.directory.as_raw_fd(), command, &mut range) } == 0)
            .then_some(range)
    }

    /// Somebody else's lock on the first or the second byte. The kernel reports only one, so a lock
    /// that is not a mark may be hiding one that is.
    fn other(&self, skip: off_t) -> Probe {
        match self.request(F_OFD_GETLK, F_WRLCK, skip, 1) {
            Some(found) if c_int::from(found.l_type) == F_UNLCK => Probe::Unmarked,
            Some(found) if (found.l_start, found.l_len) == (self.start, 1) => Probe::Taken,
            Some(found) if (found.l_start, found.l_len) == (self.start, 2) => Probe::Stamped,
            _ => Probe::Hidden,
        }
    }
}

pub fn mark(directory: Option<&File>, name: &OsStr) -> Marking {
    let marked = Bytes::of(directory, name)
        .filter(|bytes| bytes.request(F_OFD_SETLK, F_RDLCK, 0, 1).is_some());
    match marked.map(|bytes| bytes.other(0)) {
        Some(Probe::Unmarked) => Marking::Set,
        Some(Probe::Taken | Probe::Stamped) => Marking::Contested,
        _ => Marking::Impossible,
    }
}

pub fn widen_mark(directory: Option<&File>, name: &OsStr) {
    Bytes::of(directory, name).and_then(|bytes| bytes.request(F_OFD_SETLK, F_RDLCK, 0, 2));
}

pub fn unmark(directory: Option<&File>, name: &OsStr) {
    Bytes::of(directory, name).and_then(|bytes| bytes.request(F_OFD_SETLK, F_UNLCK, 0, 2));
}

pub fn probe(directory: Option<&File>, name: &OsStr, _file: Option<&File>) -> Probe {
    let Some(bytes) = Bytes::of(directory, name) else { return Probe::Hidden };
    match bytes.other(0) {
        // A contender's passing mark can stand in front of the holder's.
        Probe::Taken if bytes.other(1) == Probe::Stamped => Probe::Stamped,
        first => first,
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

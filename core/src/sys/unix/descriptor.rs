//! Descriptors that carry a lock, kept safe from `fork()` and from daemonisers.
//!
//! A lock lives as long as any copy of its descriptor, and `fork()` copies them all, close-on-exec
//! or not: a worker would keep its dead parent's lock. So each one is in a table from the moment it
//! is opened, and a fork handler closes them in the child.
//!
//! A daemoniser closes every descriptor, and the numbers are soon used again. So one that has been
//! out of our sight is verified before it is written to or closed.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::atomic::Ordering::SeqCst;

use super::descriptor_table::{CLOSED, Row, rows};
use super::fork::without_forks;
use super::{Facts, os};

/// Reads and writes name their own offset, so a shared descriptor's position is free to serve as
/// a signature that tells it from another opening of the same file.
const SIGNATURE: u64 = 0x4a4f_424c;

/// An open file that forked children do not keep.
pub struct Descriptor {
    file: ManuallyDrop<File>,
    row: &'static Row,
    signed: bool,
    pub(super) facts: Facts,
}

impl Descriptor {
    /// Takes charge of what `open` returns. No fork can come between the two.
    pub fn open(open: impl FnOnce() -> io::Result<OwnedFd>) -> io::Result<Self> {
        without_forks(|| {
            let mut opened = open()?;
            // With a standard stream closed, the next `printf` would land in the lock file.
            if opened.as_raw_fd() <= 2 {
                opened = rustix::io::fcntl_dupfd_cloexec(&opened, 3)?;
            }
            let facts = os::facts_of(opened.as_fd())?;
            Ok(Self::enter(opened, facts))
        })
    }

    fn enter(opened: OwnedFd, facts: Facts) -> Self {
        let number = opened.as_raw_fd();
        // If the number is still in the table, somebody else closed it.
        for stale in rows().filter(|row| row.number.load(SeqCst) == number) {
            stale.number.store(CLOSED, SeqCst);
        }
        let row = Row::claim();
        row.device.store(facts.id.device, SeqCst);
        row.inode.store(facts.id.inode, SeqCst);
        row.shared_with_children.store(false, SeqCst);
        row.number.store(number, SeqCst);
        Self { file: ManuallyDrop::new(opened.into()), row, signed: false, facts }
    }

    /// Whether the number still means what we opened. If not, it will never be closed by us.
    pub fn verify(&mut self) -> bool {
        let signed = || self.file.deref().stream_position().is_ok_and(|at| at == SIGNATURE);
        let ours = self.row.is_unchanged() && (!self.signed || signed());
        if !ours {
            self.row.number.store(CLOSED, SeqCst);
        }
        ours
    }

    pub fn share_with_children(&mut self) {
        if self.row.number.load(SeqCst) != CLOSED {
            self.row.shared_with_children.store(true, SeqCst);
            self.signed =
                self.file.seek(SeekFrom::Start(SIGNATURE)).is_ok_and(|at| at == SIGNATURE);
        }
    }
}

impl Deref for Descriptor {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        without_forks(|| {
            if self.row.number.swap(CLOSED, SeqCst) != CLOSED {
                // SAFETY: `file` is not used again, and its row showed that it is still open.
                unsafe { ManuallyDrop::drop(&mut self.file) };
            }
            self.row.in_use.store(false, SeqCst);
        });
    }
}

//! Descriptors that carry a lock, kept safe from `fork()` and from daemonisers.
//!
//! A lock lives as long as any copy of its descriptor, and `fork()` copies them all, close-on-exec
//! or not: a worker would keep its dead parent's lock. So each one is in a table from the moment it
//! is opened, and a fork handler closes them in the child.
//!
//! A daemoniser closes every descriptor, and the numbers are soon used again. So one that has been
//! out of our sight is verified before it is written to or closed.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::{Facts, FileId, os};
use crate::mutex::{self, Guard};

static TABLE: Mutex<Table> = Mutex::new(Table { slots: Vec::new(), tickets: 0 });
static FORKS: AtomicU64 = AtomicU64::new(0);
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Reads and writes name their own offset, so a shared descriptor's position is free to serve as
/// a signature that tells it from another opening of the same file.
const SIGNATURE: u64 = 0x4a4f_424c;

struct Table {
    slots: Vec<Slot>,
    tickets: u64,
}

struct Slot {
    number: RawFd,
    ticket: u64,
    id: FileId,
    shared_with_children: bool,
}

/// An open file that forked children do not keep.
pub struct Descriptor {
    file: ManuallyDrop<File>,
    ticket: u64,
    signed: bool,
    pub(super) facts: Facts,
}

impl Descriptor {
    /// Takes charge of what `open` returns. No fork can come between the two.
    pub fn open(open: impl FnOnce() -> io::Result<OwnedFd>) -> io::Result<Self> {
        let mut table = table();
        let mut opened = open()?;
        // With a standard stream closed, the next `printf` would land in the lock file.
        if opened.as_raw_fd() <= 2 {
            opened = rustix::io::fcntl_dupfd_cloexec(&opened, 3)?;
        }
        let facts = os::facts_of(opened.as_fd())?;
        Ok(Self::enter(&mut table, opened, facts))
    }

    fn enter(table: &mut Table, opened: OwnedFd, facts: Facts) -> Self {
        table.tickets += 1;
        let (number, ticket) = (opened.as_raw_fd(), table.tickets);
        // If the number is still in the table, somebody else closed it.
        table.slots.retain(|slot| slot.number != number);
        table.slots.push(Slot { number, ticket, id: facts.id, shared_with_children: false });
        Self { file: ManuallyDrop::new(opened.into()), ticket, signed: false, facts }
    }

    /// Whether the number still means what we opened. If not, it will never be closed by us.
    pub fn verify(&mut self) -> bool {
        let mut table = table();
        let Some(index) = self.index_in(&table) else { return false };
        let signed = || self.file.deref().stream_position().is_ok_and(|at| at == SIGNATURE);
        let ours = table.slots[index].is_unchanged() && (!self.signed || signed());
        if !ours {
            table.slots.swap_remove(index);
        }
        ours
    }

    pub fn share_with_children(&mut self) {
        let mut table = table();
        if let Some(index) = self.index_in(&table) {
            table.slots[index].shared_with_children = true;
            self.signed =
                self.file.seek(SeekFrom::Start(SIGNATURE)).is_ok_and(|at| at == SIGNATURE);
        }
    }

    fn index_in(&self, table: &Table) -> Option<usize> {
        table.slots.iter().rposition(|slot| slot.ticket == self.ticket)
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
        let mut table = table();
        if let Some(index) = self.index_in(&table) {
            table.slots.swap_remove(index);
            // SAFETY: `file` is not used again, and its slot showed that it is still open.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

impl Slot {
    fn is_unchanged(&self) -> bool {
        // SAFETY: if the number has been closed, `stat` fails and nothing else is done with it.
        let descriptor = unsafe { BorrowedFd::borrow_raw(self.number) };
        os::facts_of(descriptor).is_ok_and(|facts| facts.id == self.id)
    }
}

/// How often this process and its ancestors have forked.
pub fn forks() -> u64 {
    FORKS.load(Relaxed)
}

/// A number that is greater in a forked child than in its parent.
pub fn generation() -> u64 {
    GENERATION.load(Relaxed)
}

/// Makes a fork wait for `action`, so that no child is born with a mutex locked by a thread it does
/// not have. `action` must not open or drop a [`Descriptor`].
pub fn without_forks<T>(action: impl FnOnce() -> T) -> T {
    let _table = table();
    action()
}

fn table() -> Guard<'static, Table> {
    // Not `Once`: a fork in the middle of one would leave the child waiting for ever.
    static HOOKED: AtomicBool = AtomicBool::new(false);
    if !HOOKED.load(Relaxed) && !HOOKED.swap(true, Relaxed) {
        // SAFETY: the handlers do not unwind, and the child's makes only async-signal-safe calls.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    }
    mutex::lock(&TABLE)
}

thread_local! {
    static LOCKED_FOR_FORK: Cell<Option<ManuallyDrop<Guard<'static, Table>>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    LOCKED_FOR_FORK.set(Some(ManuallyDrop::new(table())));
    FORKS.fetch_add(1, Relaxed);
}

extern "C" fn in_parent() {
    drop(LOCKED_FOR_FORK.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    GENERATION.fetch_add(1, Relaxed);
    if let Some(mut table) = LOCKED_FOR_FORK.take().map(ManuallyDrop::into_inner) {
        table.slots.retain(|slot| {
            if !slot.shared_with_children && slot.is_unchanged() {
                // SAFETY: without its slot, the `Descriptor` will not close this number again.
                unsafe { libc::close(slot.number) };
            }
            slot.shared_with_children
        });
    }
}

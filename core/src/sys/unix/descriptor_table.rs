//! The descriptors that a forked child is to close.
//!
//! The table is a list that only grows and has no mutex, since a signal handler may fork while this
//! thread is changing it.

use std::os::fd::{BorrowedFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU64, Ordering::SeqCst};

use super::{FileId, os};

/// The number in a row whose descriptor has been closed, by whomever.
pub const CLOSED: RawFd = -1;

static NEWEST_ROW: AtomicPtr<Row> = AtomicPtr::new(std::ptr::null_mut());

#[derive(Default)]
pub struct Row {
    pub in_use: AtomicBool,
    pub number: AtomicI32,
    pub device: AtomicU64,
    pub inode: AtomicU64,
    pub shared_with_children: AtomicBool,
    older: AtomicPtr<Row>,
}

impl Row {
    pub fn claim() -> &'static Self {
        if let Some(row) = rows().find(|row| !row.in_use.swap(true, SeqCst)) {
            return row;
        }
        let row = Self { in_use: true.into(), number: CLOSED.into(), ..Self::default() };
        let row: &'static Self = Box::leak(Box::new(row));
        loop {
            let older = NEWEST_ROW.load(SeqCst);
            row.older.store(older, SeqCst);
            let newest = std::ptr::from_ref(row).cast_mut();
            if NEWEST_ROW.compare_exchange(older, newest, SeqCst, SeqCst).is_ok() {
                return row;
            }
        }
    }

    pub fn is_unchanged(&self) -> bool {
        let number = self.number.load(SeqCst);
        if number == CLOSED {
            return false;
        }
        let id = FileId { device: self.device.load(SeqCst), inode: self.inode.load(SeqCst) };
        // SAFETY: if the number has been closed, `stat` fails and nothing else is done with it.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        os::facts_of(descriptor).is_ok_and(|facts| facts.id == id)
    }
}

pub fn rows() -> impl Iterator<Item = &'static Row> {
    // SAFETY: each pointer is null or leads to a row, and rows are never freed.
    let follow = |link: &AtomicPtr<Row>| unsafe { link.load(SeqCst).as_ref() };
    std::iter::successors(follow(&NEWEST_ROW), move |row| follow(&row.older))
}

/// What a forked child does first.
pub fn close_in_child() {
    for row in rows().filter(|row| !row.shared_with_children.load(SeqCst)) {
        let is_open = row.is_unchanged();
        let number = row.number.swap(CLOSED, SeqCst);
        if is_open {
            // SAFETY: with its row closed, the `Descriptor` will not close this number again.
            unsafe { libc::close(number) };
        }
    }
}

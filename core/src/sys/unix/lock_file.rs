//! An open lock file.

use std::fs::File;
use std::io::{self, ErrorKind::WouldBlock};
use std::path::Path;

use fs2::FileExt;
use rustix::fs::CWD;
use rustix::io::Errno;

use super::descriptor::Descriptor;
use super::{Facts, os};

pub struct LockFile {
    pub(super) descriptor: Descriptor,
    /// Why it could not be opened for writing.
    pub(super) read_only: Option<Errno>,
}

impl LockFile {
    pub fn try_lock(&self, shared: bool) -> io::Result<bool> {
        let try_lock = if shared { FileExt::try_lock_shared } else { FileExt::try_lock_exclusive };
        match try_lock(self.readable()) {
            Err(busy) if busy.kind() == WouldBlock => Ok(false),
            locked => locked.map(|()| true),
        }
    }

    pub fn unlock(&self) {
        // If this fails, closing the file still frees the lock.
        let _ = FileExt::unlock(&*self.descriptor);
    }

    /// How many hard links the file has, or `None` if `path` no longer names it.
    pub fn links_at(&self, path: &Path) -> Option<u64> {
        self.links_if(os::facts_at(CWD, path))
    }

    pub(super) fn links_if(&self, found: io::Result<Facts>) -> Option<u64> {
        found.ok().filter(|found| found.id == self.descriptor.facts.id).map(|found| found.links)
    }

    pub fn readable(&self) -> &File {
        &self.descriptor
    }

    pub fn writable(&self) -> io::Result<&File> {
        self.read_only.map_or(Ok(&self.descriptor), |cause| Err(cause.into()))
    }

    /// Whether the descriptor is still ours.
    pub fn verify(&mut self) -> bool {
        self.descriptor.verify()
    }

    pub fn share_with_children(&mut self) {
        self.descriptor.share_with_children();
    }
}

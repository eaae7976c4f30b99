//! What `stat` tells of a file.

use rustix::fs::{FileType, Mode, Stat};

/// Tells one file from every other on this host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId {
    pub(super) device: u64,
    pub(super) inode: u64,
}

/// The part of `stat` that matters here.
#[derive(Clone, Copy)]
pub(super) struct Facts {
    pub(super) id: FileId,
    pub(super) kind: FileType,
    pub(super) mode: Mode,
    pub(super) owner: u32,
    pub(super) group: u32,
    pub(super) links: u64,
}

impl From<Stat> for Facts {
    fn from(stat: Stat) -> Self {
        Self {
            id: FileId { device: stat.st_dev as _, inode: stat.st_ino as _ },
            kind: FileType::from_raw_mode(stat.st_mode),
            mode: Mode::from_raw_mode(stat.st_mode),
            owner: stat.st_uid,
            group: stat.st_gid,
            links: stat.st_nlink as _,
        }
    }
}

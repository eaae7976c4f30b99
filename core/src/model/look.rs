//! What a store shows of a job, without taking its lock.

use jiff::Timestamp;

use super::content::Content;
use super::name;
use super::notes::Notes;
use crate::Record;

/// A job's record and its holder, as they were at one moment, and its notes.
#[derive(Debug)]
pub struct Look {
    /// The job's name, for when the record has none.
    pub name: String,
    pub path: String,
    pub content: Content,
    pub holder: Holder,
    /// The processes that have the lock of a recorded holder which is no more.
    pub inheritors: Vec<u32>,
    pub notes: Notes,
    /// The time by the store's clock.
    pub now: Timestamp,
}

impl Look {
    /// A job of which nothing is stored.
    pub fn blank(name: &str, path: String, holder: Holder, now: Timestamp) -> Self {
        let (name, content, notes) = (name.into(), Content::Blank, Notes::default());
        Self { name, path, content, holder, inheritors: Vec::new(), notes, now }
    }

    /// A listing knows a very long name only as its file has it, cut short.
    pub fn whole_name(&self) -> &str {
        let recorded = self.content.record().map(|record| record.name.as_str());
        let is_cut = |whole: &&str| {
            *whole != self.name && name::of_file(&name::file_name(whole)) == self.name
        };
        recorded.filter(is_cut).unwrap_or(&self.name)
    }

    pub fn has_unrecorded_holder(&self) -> bool {
        self.holder.exists() && self.holder != Holder::Recorded
    }

    /// The record of the run that has the lock, if that is known.
    pub fn record_of_holder(&self) -> Option<&Record> {
        self.content.record().filter(|_| self.holder == Holder::Recorded)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    /// The one that the record describes.
    Recorded,
    /// One that the record does not describe, or not yet.
    Unknown,
    /// Likewise, but it is joblock, which is most likely about to write its record.
    Starting,
    /// One that will not write a record.
    Unrecorded,
    /// One whose record has been deleted.
    Erased,
    Nobody,
    /// A holder would not be visible from here.
    Unseen,
}

impl Holder {
    pub fn exists(self) -> bool {
        !matches!(self, Self::Nobody | Self::Unseen)
    }
}

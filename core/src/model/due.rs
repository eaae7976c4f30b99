//! Which ticks of a schedule a job has answered.

use jiff::{SignedDuration, Timestamp};

use super::content::Content;
use super::look::{Holder, Look};
use super::notes::Notes;
use super::period::LONGEST_LEAD;
use crate::{Record, State};

/// No tick up to this time can be missed. The record's run is over.
pub fn accounted_after(record: &Record, notes: &Notes) -> Option<Timestamp> {
    // A launcher's clock may be a little ahead of the store's.
    let start = record.started.and_then(|time| time.checked_add(LONGEST_LEAD).ok());
    // A crash has no known time, but the run was there for as long as it made others skip.
    let last_skip = notes.tally.as_ref().and_then(|tally| tally.last_skip_by(record));
    // A tick in a period that has had its run is not meant to start another.
    let period = notes.period.as_ref().and_then(|period| period.end());
    let period = period.map(|end| end - LONGEST_LEAD - SignedDuration::from_millis(1));
    start.max(record.finished).max(last_skip).max(period)
}

/// Like [`accounted_after`], for a job that may be running. A holder that keeps no record is no run
/// of the job: it may be a reader that starves it.
pub fn accounted_in(look: &Look) -> Option<Timestamp> {
    let blank = Record::default();
    let record = match &look.content {
        Content::Record(record) | Content::Stamp(record) => record,
        _ => &blank,
    };
    let is_running = match look.holder {
        Holder::Recorded | Holder::Erased => true,
        Holder::Unseen => record.status == State::Running,
        _ => false,
    };
    accounted_after(record, &look.notes).max(is_running.then_some(look.now))
}

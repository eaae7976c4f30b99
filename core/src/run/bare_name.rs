//! The pause of `NAME`, as a run of `NAME@HOST` sees it.
//!
//! A pause is copied to each host's job that the store knows. Any other has to look for it.

use super::job::Job;
use crate::model::look::Look;
use crate::model::name;
use crate::model::notes::{NoteKind, Notes};
use crate::store::Session;
use crate::{Record, Timestamp, sys};

/// Adds that pause to the job's own `notes`, unless its `record` shows that it has run on this host.
pub fn add_pause(
    job: &Job,
    (record, notes, now): (Option<&Record>, &mut Notes, Timestamp),
    session: &mut dyn Session,
) {
    let Some((bare, host)) = name::as_on_host(job.name()) else { return };
    let is_known = record.is_some_and(|record| record.host.as_deref() == Some(host));
    if bare.is_empty() || host != sys::host_name() || is_known || job.is_paused(notes, now) {
        return;
    }
    match session.look_at(bare) {
        Ok(look) => {
            let error = look.notes.error_among(&[NoteKind::Pause]).cloned();
            notes.unreadable.extend(error.map(|error| (NoteKind::Pause, error)));
            notes.pause = look.notes.pause;
        }
        Err(error) => notes.unreadable.push((NoteKind::Pause, error)),
    }
}

pub fn with_pause(job: &Job, mut look: Look, session: &mut dyn Session) -> Look {
    add_pause(job, (look.content.record(), &mut look.notes, look.now), session);
    look
}

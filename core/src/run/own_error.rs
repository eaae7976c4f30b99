//! Recording a run that could not start. Otherwise its job would stay as green as its last success.

use super::job::Job;
use super::start::{is_unlogged, starting_record};
use crate::model::history;
use crate::model::notes::NoteKind;
use crate::model::record::Failure;
use crate::store::{Ending, Hold, Session, Start};
use crate::{PastRun, Result};

/// Records a failed run, if the store allows it and no other run has the lock. The caller is about to
/// report the `error`, so a second one is not worth a word.
pub fn record(job: &Job, error: &str, session: &mut dyn Session) {
    if !job.options.writes_record() {
        return;
    }
    if let Ok(Some((index, mut hold))) = session.try_lock(&job.wanted) {
        let _ = write(job, index as u32 + 1, error, &mut *hold);
        hold.release();
    }
}

/// Like [`record`], for a caller that has not opened the store.
pub fn record_anew(job: &Job, error: &str) {
    if let Ok(mut session) = job.store.open() {
        record(job, error, &mut *session);
    }
}

/// It uses up no period, so a run that can start still may.
fn write(job: &Job, slot: u32, error: &str, hold: &mut dyn Hold) -> Result<()> {
    let loaded = hold.load(&NoteKind::ALL)?;
    let Some(previous) = loaded.record?.map(|record| record.unheld()) else { return Ok(()) };
    // A paused run would have been refused. And the record of a run that was cut off is what keeps
    // the next from starting beside it.
    if job.is_paused(&loaded.notes, loaded.now) || hold.cut_off_run().is_some() {
        return Ok(());
    }
    let skipped = loaded.notes.skipped_by(&previous);
    let unlogged = is_unlogged(&previous).then(|| PastRun::of(&previous, skipped));
    let started = starting_record(job, slot, &previous, loaded.now);
    hold.begin(&Start { record: &started, period: None, unlogged: unlogged.as_ref() })?;

    let record = started.ended(Some(&Failure { error: error.into(), exit_code: None }), loaded.now);
    let (run, prunes) = (PastRun::of(&record, 0), history::is_time_to_prune(&record, &previous));
    hold.end(&Ending {
        record: &record,
        run: &run,
        output: &[],
        period: None,
        prunes,
        releases: true,
    })
}

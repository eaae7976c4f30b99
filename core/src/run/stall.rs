//! The limit after which a run is stalled, if it was given none.
//!
//! It follows from the job's history, which is too long to read at every look. But it counts only
//! once the run has made another skip. So the first run that is refused works it out, and notes it.

use super::job::Job;
use crate::model::history;
use crate::model::look::Look;
use crate::model::notes::{DefaultStall, SOONEST_DEFAULT_STALL, Tally};
use crate::store::Session;
use crate::{PastRun, Record, Result, State};

/// No run is stalled by default before it has taken this many times as long as the longest success.
const SLOWDOWN: u32 = 10;

/// Notes the limit of a holder that has made a run skip, in the store and in the `look`.
pub fn note_default(look: &mut Look, session: &mut dyn Session) -> Result<()> {
    let Some(holder) = look.record_of_holder().filter(|it| may_have_default(it)) else {
        return Ok(());
    };
    if holder.stalled_after.is_some() || look.notes.default_stall_of(holder).is_some() {
        return Ok(());
    }
    let runs = history::kept(session.history(&look.name)?);
    let successes = runs.iter().filter(|run| run.status == State::Complete);
    let longest = successes.filter_map(PastRun::duration).max();
    let after = longest.map(|it| it.saturating_mul(SLOWDOWN).max(SOONEST_DEFAULT_STALL));
    let stall = DefaultStall { started: holder.started, after };
    session.change_note(&look.name, |tally: Option<Tally>, _| {
        let mut tally = tally.unwrap_or_default();
        // A daemon may have just noted that it has none.
        if tally.default_stall.is_none_or(|noted| noted.started != stall.started) {
            tally.default_stall = Some(stall);
        }
        look.notes.tally = Some(tally);
        look.notes.tally.clone()
    })
}

/// Notes that the daemon whose run has this record may go on for ever.
pub fn note_daemon(job: &Job, slot: u32, record: &Record, session: &mut dyn Session) -> Result<()> {
    if !may_have_default(record) {
        return Ok(());
    }
    session.change_note(job.name_of_slot(slot), |tally: Option<Tally>, _| {
        let mut tally = tally.unwrap_or_default();
        tally.default_stall = Some(DefaultStall { started: record.started, after: None });
        Some(tally)
    })
}

fn may_have_default(record: &Record) -> bool {
    record.last_success.is_some() && record.joblock.is_some()
}

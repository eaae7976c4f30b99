//! Finding the request that `joblock stop` has left for a run.

use std::time::Duration;

use super::Run;
use crate::Record;
use crate::model::notes::{NoteKind, Stop};
use crate::warning::warn_if_terminal;

/// Work may ask in its innermost loop, so the store is read no more often than this.
const READING_INTERVAL: Duration = Duration::from_millis(250);

impl Run {
    /// The request as it was a moment ago. It never waits for a server.
    pub fn stop_request(&mut self) -> Option<Stop> {
        let started = self.record()?.started;
        self.hold.as_mut()?.poll_stop().filter(|stop| stop.started == started)
    }

    /// Answers the work's own question. Once it has been told to stop, its return is not success.
    pub fn tell_of_stop(&mut self) -> bool {
        let last = self.last_stop_reading.as_ref().map(|reading| reading.elapsed());
        if self.stopped_by.is_some() || last.is_some_and(|last| last < READING_INTERVAL) {
            return self.stopped_by.is_some();
        }
        if last.is_none() {
            self.announce_polling();
        }
        self.stopped_by = self.read_stop().map(|stop| stop.by);
        self.last_stop_reading = Some(self.job.options.clock.stopwatch());
        self.stopped_by.is_some()
    }

    /// Has `joblock stop` hold its signals back for a while. It sends none to a database's holder.
    fn announce_polling(&mut self) {
        if self.carrier().is_some_and(|carrier| !carrier.is_connection()) {
            self.rewrite(|record, _| Record { polls_for_stop: true, ..record })
                .unwrap_or_else(warn_if_terminal);
        }
    }

    fn read_stop(&mut self) -> Option<Stop> {
        let (now, notes) = self.hold.as_mut()?.confirm(&[NoteKind::Stop]).ok()?;
        if let Some(record) = self.record() {
            return notes.stop_of(record).cloned();
        }
        // No request can name an unrecorded run, so any that was made during it counts.
        let start = now.checked_sub(self.age.elapsed()).ok()?;
        notes.stop.filter(|stop| stop.started.is_none() && stop.asked > Some(start))
    }
}

//! The end of a run: its record, its history, and the release.

use std::time::{Duration, Instant};

use super::job::Job;
use super::state::Run;
use crate::model::content::Content;
use crate::model::look::{Holder, Look};
use crate::model::notes::{NoteKind, Notes};
use crate::model::record::Failure;
use crate::store::{Ending, Hold};
use crate::warning::warn;
use crate::{ErrorKind, PastRun, Record, Result, State};

const NEEDED_TO_END: [NoteKind; 2] = [NoteKind::Tally, NoteKind::Stop];
const RECONNECTING_INTERVAL: Duration = Duration::from_millis(200);

/// The record of a run that has ended, and the notes that were read with it.
type Ended = Option<(Record, Notes)>;

/// What the caller does once the ending is written.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Release,
    /// It releases, and tells people how the run went. So it can also wait longer for a server.
    Report,
    Exit,
}

impl Run {
    /// Records the ending and releases the lock. The only error is that the lock was lost.
    pub fn end(mut self) -> Result<()> {
        self.finish(Next::Release).1
    }

    /// Like [`end`](Self::end), and also answers how it left the job, if that was recorded.
    pub fn end_and_look(mut self) -> (Option<Look>, Result<()>) {
        let (ended, result) = self.finish(Next::Report);
        let (store, name) = (&self.job.store, self.lock_name());
        let path =
            store.lock_file(name).map_or(store.place(), |file| file.to_string_lossy().into());
        let look = ended.and_then(|(record, notes)| {
            let blank = Look::blank(name, path, Holder::Nobody, record.finished?);
            Some(Look { content: Content::Record(record), notes, ..blank })
        });
        (look, result)
    }

    /// Records the ending but keeps the lock, which is all that a process that is about to exit
    /// does. The only error is that the lock was lost.
    pub fn record_ending(&mut self) -> Result<()> {
        self.finish(Next::Exit).1
    }

    /// Releases the lock of work that never began, and puts back what its start replaced.
    pub fn retract(self) {
        let Some(mut hold) = self.hold else { return };
        if hold.confirm(&[]).is_err() {
            return;
        }
        if self.recorded.is_some() {
            hold.take_back().unwrap_or_else(warn);
        }
        hold.release();
    }

    /// Lends the lock that was taken to [maintain](super::Purpose::Maintain) a job, and releases.
    pub fn maintain(self, change: impl FnOnce(&mut dyn Hold) -> Result<()>) -> Result<()> {
        let Some(mut hold) = self.hold else { return Ok(()) };
        let changed = change(&mut *hold);
        hold.release();
        changed
    }

    fn finish(&mut self, next: Next) -> (Ended, Result<()>) {
        self.has_ended = true;
        let ended = match self.write_ending(next) {
            Ok(ended) => ended,
            Err(lost) if lost.kind() == ErrorKind::Lost => {
                return (self.record_loss(&lost.to_string(), next), Err(lost));
            }
            Err(error) => {
                warn(format_args!("the end of the run is not recorded: {error}"));
                None
            }
        };
        if let Some(hold) = self.hold.take_if(|_| next != Next::Exit) {
            hold.release();
        }
        (ended, Ok(()))
    }

    fn write_ending(&mut self, next: Next) -> Result<Ended> {
        if self.is_left_to_a_child() {
            self.recorded = None;
        }
        let Some(hold) = &mut self.hold else { return Ok(None) };
        let (now, notes) = hold.confirm(match next {
            _ if self.recorded.is_none() => &[],
            Next::Report => &NoteKind::ALL,
            Next::Release | Next::Exit => &NEEDED_TO_END,
        })?;
        // After a signal from `joblock stop`, a tidy exit is not the end of the work.
        if let Some(stop) = self.record().and_then(|record| notes.stop_of(record))
            && stop.signalled
        {
            self.stopped_by = Some(stop.by.clone());
        }
        if let Some(by) = self.stopped_by.clone() {
            self.fail(format_args!("stopped by {by}"));
        }
        if self.is_taken_over() {
            return Ok(None);
        }
        let (Some(hold), Some(recorded)) = (&mut self.hold, &self.recorded) else {
            return Ok(None);
        };

        let mut record = recorded.record.clone();
        if self.failure_shown.is_some() {
            // The ending counts it again.
            record.failures = record.failures.saturating_sub(1);
        }
        let record = record.ended(self.failure.as_ref(), now);
        hold.end(&Ending {
            record: &record,
            run: &PastRun::of(&record, notes.skipped_by(&record)),
            output: &self.output,
            period: recorded.period.clone().map(|period| period.ended(record.status)).as_ref(),
            prunes: recorded.prunes,
            releases: next != Next::Exit,
        })?;
        Ok(Some((record, notes)))
    }

    /// Whether a forked child still has the lock, and so goes on with the run.
    fn is_left_to_a_child(&mut self) -> bool {
        if self.recorded.is_none() || !self.has_forked_since_sharing() {
            return false;
        }
        self.forks_when_shared = Some(crate::sys::forks());
        self.carrier().is_some_and(|carrier| !carrier.reclaim())
    }

    /// A run whose connection was lost would read crashed, so it says why over a new one.
    fn record_loss(&mut self, lost: &str, next: Next) -> Ended {
        let patience = self.hold.take()?.carrier().timing()?.patience;
        let patience = if next == Next::Report { patience } else { patience / 10 };
        let run = self.recorded.take()?.record;
        match self.failure.clone() {
            Some(own) => self.fail(format_args!("{} ({lost})", own.error)),
            None => self.fail(lost),
        }
        let (failure, start) = (self.failure.as_ref()?, Instant::now());
        loop {
            match end_abandoned(&self.job, self.lock_name(), &run, failure, &self.output) {
                Ok(Abandoned::Ended(record, notes)) => return Some((*record, *notes)),
                Ok(Abandoned::Superseded) => return None,
                _ if start.elapsed() >= patience => return None,
                Ok(Abandoned::StillHeld) | Err(_) => std::thread::sleep(RECONNECTING_INTERVAL),
            }
        }
    }
}

pub enum Abandoned {
    Ended(Box<Record>, Box<Notes>),
    /// It has an ending already, or a later run has started.
    Superseded,
    StillHeld,
}

fn is_of_this_process(run: &Record) -> bool {
    run.pid == Some(std::process::id()) && run.host.as_deref() == Some(crate::sys::host_name())
}

/// Writes the ending of a `run` that has let go of the lock `name` without one.
pub fn end_abandoned(
    job: &Job,
    name: &str,
    run: &Record,
    failure: &Failure,
    output: &[u8],
) -> Result<Abandoned> {
    let is_unended = |stored: &Record| stored.status == State::Running && stored.is_same_run(run);
    let mut session = job.store.open()?;
    // To take the lock for nothing could make a real run skip.
    if !session.look_at(name)?.content.record().is_some_and(is_unended) {
        return Ok(Abandoned::Superseded);
    }
    let Some((_, mut hold)) = session.try_lock(&job.wanted.only(name))? else {
        return Ok(Abandoned::StillHeld);
    };
    let ended = hold.load(&NoteKind::ALL).and_then(|loaded| {
        let Some(stored) = loaded.record?.filter(is_unended) else {
            return Ok(Abandoned::Superseded);
        };
        // An ending lets the next run start at once, and only the run knows that its work is over.
        if hold.cut_off_run().is_some() && !is_of_this_process(run) {
            return Ok(Abandoned::StillHeld);
        }
        let record = stored.ended(Some(failure), loaded.now);
        let run = PastRun::of(&record, loaded.notes.skipped_by(&record));
        let period = None;
        hold.end(&Ending {
            record: &record,
            run: &run,
            output,
            period,
            prunes: false,
            releases: true,
        })?;
        Ok(Abandoned::Ended(record.into(), loaded.notes.into()))
    });
    hold.release();
    ended
}

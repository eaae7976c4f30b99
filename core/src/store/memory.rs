//! A store in memory, on a clock of the test's own, for unit tests of the rules above the stores.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use jiff::Timestamp;

use super::{
    Carrier, Ending, Hold, Ledger, Loaded, Rewrite, Session, Start, Store, Visitor, Wanted,
};
use crate::model::clock::Clock;
use crate::model::content::Content;
use crate::model::history::Output;
use crate::model::json;
use crate::model::look::{Holder, Look};
use crate::model::notes::{NoteKind, Notes, Stop};
use crate::{Error, PastRun, Record, Result, State};

/// Its clones are the same store.
#[derive(Clone)]
pub struct MemoryStore {
    clock: Clock,
    contents: Arc<Mutex<Contents>>,
}

#[derive(Default)]
pub struct Contents {
    jobs: HashMap<String, StoredJob>,
    /// Each with whether it is locked.
    ledgers: HashMap<String, (Vec<u8>, bool)>,
    /// How often a lock has been won.
    pub takings: u32,
    pub is_unreachable: bool,
    pub unreadable: Option<NoteKind>,
}

#[derive(Default)]
struct StoredJob {
    record: Record,
    notes: HashMap<NoteKind, Vec<u8>>,
    runs: Vec<PastRun>,
    outputs: Vec<Output>,
    holders: u32,
    shared: bool,
    recorded: bool,
}

struct MemoryHold {
    store: MemoryStore,
    job: String,
    name: String,
    replaced: (Record, Option<Vec<u8>>),
}

impl MemoryStore {
    pub fn new(clock: &Clock) -> Self {
        Self { clock: clock.clone(), contents: Arc::default() }
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    fn job<T>(&self, name: &str, action: impl FnOnce(&mut StoredJob) -> T) -> T {
        action(self.contents().jobs.entry(name.into()).or_default())
    }

    fn notes(&self, job: &str, name: &str) -> Notes {
        let mut notes = Notes::default();
        for kind in NoteKind::ALL {
            let owner = match kind {
                NoteKind::PauseOfAll => "",
                NoteKind::Pause => job,
                _ => name,
            };
            if self.contents().unreadable == Some(kind) {
                notes.unreadable.push((kind, Error::store("read", kind.as_str(), "denied")));
            } else if let Some(note) = self.job(owner, |job| job.notes.get(&kind).cloned()) {
                notes.add(kind, &note, "memory");
            }
        }
        notes.add_pause_of_bare_name(job, |notes, bare_name| {
            let pause = self.job(bare_name, |job| job.notes.get(&NoteKind::Pause).cloned());
            notes.add(NoteKind::Pause, &pause.unwrap_or_default(), "memory");
        });
        notes
    }

    fn reach(&self) -> Result<()> {
        match self.contents().is_unreachable {
            true => Err(Error::store("use", "memory", "unreachable")),
            false => Ok(()),
        }
    }
}

impl Store for MemoryStore {
    fn place(&self) -> String {
        format!("{:p}", self.contents)
    }

    fn address(&self, name: &str) -> String {
        format!("{}{name}", self.place())
    }

    fn recording_time(&self) -> Duration {
        Duration::from_millis(100)
    }

    fn open(&self) -> Result<Box<dyn Session>> {
        self.reach()?;
        Ok(Box::new(self.clone()))
    }

    fn ledger(&self, job: Option<&str>, part: &str) -> Result<Box<dyn Ledger>> {
        let name = format!("{job:?} {part}");
        Ok(Box::new(MemoryLedger { store: self.clone(), name, is_locked: false }))
    }
}

struct MemoryLedger {
    store: MemoryStore,
    name: String,
    is_locked: bool,
}

impl MemoryLedger {
    fn with<T>(&self, action: impl FnOnce(&mut (Vec<u8>, bool)) -> T) -> T {
        action(self.store.contents().ledgers.entry(self.name.clone()).or_default())
    }
}

impl Ledger for MemoryLedger {
    fn try_lock(&mut self) -> Result<bool> {
        self.is_locked = !self.with(|(_, is_locked)| std::mem::replace(is_locked, true));
        Ok(self.is_locked)
    }

    fn read(&mut self) -> Result<(Vec<u8>, Timestamp)> {
        Ok((self.with(|(stored, _)| stored.clone()), self.store.clock.now()))
    }

    fn write(&mut self, ledger: &[u8]) -> Result<()> {
        self.with(|(stored, _)| *stored = ledger.into());
        Ok(())
    }
}

impl Drop for MemoryLedger {
    fn drop(&mut self) {
        self.with(|(_, is_locked)| *is_locked &= !self.is_locked);
    }
}

impl Session for MemoryStore {
    fn try_lock(&mut self, wanted: &Wanted) -> Result<Option<(usize, Box<dyn Hold>)>> {
        self.reach()?;
        let is_free = |job: &mut StoredJob| job.holders == 0 || (job.shared && wanted.shared);
        let Some(slot) = wanted.names.iter().position(|name| self.job(name, is_free)) else {
            return Ok(None);
        };
        let (job, name) = (wanted.job.clone(), wanted.names[slot].clone());
        self.job(&name, |job| (job.holders, job.shared) = (job.holders + 1, wanted.shared));
        self.contents().takings += 1;
        let hold = MemoryHold { store: self.clone(), job, name, replaced: Default::default() };
        Ok(Some((slot, Box::new(hold))))
    }

    fn sleep(&mut self, _wanted: &Wanted, limit: Duration) -> Result<()> {
        self.clock.sleep(limit);
        self.reach()
    }

    fn look(&mut self, names: &[&str]) -> Result<Vec<Result<Look>>> {
        self.reach()?;
        Ok(names.iter().map(|name| self.look_at_busy(name)).collect())
    }

    fn look_at_busy(&mut self, name: &str) -> Result<Look> {
        let (record, holder) = self.job(name, |job| match (job.holders, job.recorded) {
            (0, _) => (job.record.clone(), Holder::Nobody),
            (_, true) => (job.record.clone(), Holder::Recorded),
            (_, false) => (job.record.clone(), Holder::Unknown),
        });
        let content =
            if record.status == State::Never { Content::Blank } else { Content::Record(record) };
        let notes = self.notes(name, name);
        Ok(Look { content, notes, ..Look::blank(name, self.place(), holder, self.clock.now()) })
    }

    fn list(&mut self, each: Visitor) -> Result<()> {
        let names: Vec<_> = self.contents().jobs.keys().cloned().collect();
        names.iter().filter(|name| !name.is_empty()).for_each(|name| each(self.look_at_busy(name)));
        Ok(())
    }

    fn history(&mut self, name: &str) -> Result<Vec<PastRun>> {
        Ok(self.job(name, |job| job.runs.iter().rev().cloned().collect()))
    }

    fn outputs(&mut self, name: &str) -> Result<Vec<Output>> {
        Ok(self.job(name, |job| job.outputs.clone()))
    }

    fn rewrite_note(&mut self, name: &str, kind: NoteKind, rewrite: Rewrite) -> Result<()> {
        self.job(name, |job| {
            let note = job.notes.entry(kind).or_default();
            if let Some(new) = rewrite(note, self.clock.now()) {
                *note = new;
            }
        });
        Ok(())
    }
}

impl Hold for MemoryHold {
    fn load(&mut self, kinds: &[NoteKind]) -> Result<Loaded> {
        let (now, notes) = self.confirm(kinds)?;
        let record = Ok(Some(self.store.job(&self.name, |job| job.record.clone())));
        Ok(Loaded { record, notes, now, visible: true })
    }

    fn begin(&mut self, start: &Start) -> Result<()> {
        self.store.job(&self.name, |job| {
            self.replaced = (job.record.clone(), job.notes.get(&NoteKind::Period).cloned());
            job.notes.extend(start.period.map(|period| (NoteKind::Period, json::signed(period))));
            job.runs.extend(start.unlogged.cloned());
        });
        self.save(start.record)
    }

    fn take_back(&mut self) -> Result<()> {
        let (record, period) = self.replaced.clone();
        self.store
            .job(&self.name, |job| job.notes.insert(NoteKind::Period, period.unwrap_or_default()));
        self.save(&record)
    }

    fn confirm(&mut self, _kinds: &[NoteKind]) -> Result<(Timestamp, Notes)> {
        self.store.reach().map_err(|cause| Error::lost(&self.name, cause))?;
        Ok((self.store.clock.now(), self.store.notes(&self.job, &self.name)))
    }

    fn save(&mut self, record: &Record) -> Result<()> {
        self.store.job(&self.name, |job| (job.record, job.recorded) = (record.clone(), true));
        Ok(())
    }

    fn end(&mut self, ending: &Ending) -> Result<()> {
        self.store.job(&self.name, |job| {
            job.notes.extend(ending.period.map(|period| (NoteKind::Period, json::signed(period))));
            job.runs.push(ending.run.clone());
            if !ending.output.is_empty() {
                job.outputs.push(Output { of: ending.run.id(), bytes: ending.output.to_vec() });
            }
        });
        self.save(ending.record)
    }

    fn clear(&mut self) -> Result<()> {
        self.store.job(&self.name, |job| {
            job.notes.retain(|kind, _| !NoteKind::OF_RUNS.contains(kind));
            (job.record, job.runs, job.outputs) = Default::default();
        });
        Ok(())
    }

    fn release(self: Box<Self>) {}

    fn is_held(&mut self) -> bool {
        self.store.reach().is_ok()
    }

    fn poll_stop(&mut self) -> Option<Stop> {
        self.store.notes(&self.job, &self.name).stop
    }

    fn carrier(&mut self) -> &mut dyn Carrier {
        self
    }
}

/// As a kernel would, so that dropping a run is its crash.
impl Drop for MemoryHold {
    fn drop(&mut self) {
        self.store.job(&self.name, |job| (job.holders, job.recorded) = (job.holders - 1, false));
    }
}

impl Carrier for MemoryHold {
    fn share_with_children(&mut self) {}

    fn reclaim(&mut self) -> bool {
        true
    }

    #[cfg(unix)]
    fn descriptors(&self) -> std::io::Result<Vec<std::os::fd::OwnedFd>> {
        Ok(Vec::new())
    }
}

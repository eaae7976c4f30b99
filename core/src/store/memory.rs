//! A store in memory, on a clock of the test's own, for unit tests of the rules above the stores.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use jiff::Timestamp;

use super::{Carrier, Change, Hold, Holder, Loaded, Look, Session, Store, Timing, Wanted};
use crate::model::clock::Clock;
use crate::model::record::Content;
use crate::side::{Part, Sides};
use crate::{Error, Record, Result, State};

/// Its clones are the same store.
#[derive(Clone)]
pub struct MemoryStore {
    clock: Clock,
    contents: Arc<Mutex<Contents>>,
}

#[derive(Default)]
pub struct Contents {
    pub jobs: HashMap<String, StoredJob>,
    /// How often a lock has been won.
    pub takings: u32,
    pub is_unreachable: bool,
    pub refuses_side_data: bool,
}

#[derive(Default)]
pub struct StoredJob {
    pub record: Record,
    pub parts: HashMap<Part, Vec<u8>>,
    holders: u32,
    shared: bool,
    recorded: bool,
}

struct MemoryHold {
    store: MemoryStore,
    name: String,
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

    fn part<T>(&self, name: &str, part: Part, action: impl FnOnce(&mut Vec<u8>) -> T) -> Result<T> {
        if self.contents().refuses_side_data {
            return Err(Error::store("use", part.as_str(), "denied"));
        }
        let name = if part == Part::PauseOfAll { "" } else { name };
        Ok(self.job(name, |job| action(job.parts.entry(part).or_default())))
    }

    fn reach(&self) -> Result<()> {
        match self.contents().is_unreachable {
            true => Err(Error::store("use", "memory", "unreachable")),
            false => Ok(()),
        }
    }
}

impl Store for MemoryStore {
    fn address(&self, name: &str) -> String {
        format!("{}{name}", self.place())
    }

    fn lock_file(&self, _name: &str) -> Option<PathBuf> {
        None
    }

    fn open(&self) -> Result<Box<dyn Session>> {
        self.reach()?;
        Ok(Box::new(self.clone()))
    }
}

impl Session for MemoryStore {
    fn place(&self) -> String {
        format!("{:p}", self.contents)
    }

    fn exists(&self) -> bool {
        true
    }

    fn now(&mut self) -> Result<Timestamp> {
        Ok(self.clock.now())
    }

    fn try_lock(&mut self, wanted: &Wanted) -> Result<Option<(usize, Box<dyn Hold>)>> {
        self.reach()?;
        let is_free = |job: &mut StoredJob| job.holders == 0 || (job.shared && wanted.shared);
        let Some(slot) = wanted.names.iter().position(|name| self.job(name, is_free)) else {
            return Ok(None);
        };
        let name = wanted.names[slot].clone();
        self.job(&name, |job| (job.holders, job.shared) = (job.holders + 1, wanted.shared));
        self.contents().takings += 1;
        Ok(Some((slot, Box::new(MemoryHold { store: self.clone(), name }))))
    }

    fn sleep(&mut self, _wanted: &Wanted, limit: Duration) -> Result<()> {
        self.clock.sleep(limit);
        self.reach()
    }

    fn look(&mut self, names: &[&str], parts: &[Part]) -> Result<Vec<Result<Look>>> {
        self.reach()?;
        Ok(names.iter().map(|name| self.look_at_busy(name, parts)).collect())
    }

    fn look_at_busy(&mut self, name: &str, parts: &[Part]) -> Result<Look> {
        let (record, holder) = self.job(name, |job| match (job.holders, job.recorded) {
            (0, _) => (job.record.clone(), Holder::Nobody),
            (_, true) => (job.record.clone(), Holder::Recorded),
            (_, false) => (job.record.clone(), Holder::Unknown),
        });
        let content =
            if record.status == State::Never { Content::Blank } else { Content::Record(record) };
        let sides = self.load(name, parts);
        Ok(Look { content, sides, ..Look::blank(name, self.place(), holder, self.clock.now()) })
    }

    fn list(&mut self, parts: &[Part], each: super::Visitor) -> Result<()> {
        let names: Vec<_> = self.contents().jobs.keys().cloned().collect();
        for look in self.look(&names.iter().map(String::as_str).collect::<Vec<_>>(), parts)? {
            each(look);
        }
        Ok(())
    }

    fn recording_time(&self) -> Duration {
        Duration::from_millis(100)
    }

    fn load(&mut self, name: &str, parts: &[Part]) -> Sides {
        Sides(parts.iter().map(|&part| (part, self.part(name, part, |it| it.clone()))).collect())
    }

    fn update(&mut self, name: &str, part: Part, change: Change) -> Result<()> {
        self.part(name, part, |note| {
            if let Some(changed) = change(note) {
                *note = changed;
            }
        })
    }

    fn append(&mut self, name: &str, part: Part, line: &[u8]) -> Result<u64> {
        self.part(name, part, |log| {
            log.extend(line);
            log.len() as u64
        })
    }

    fn replace(&mut self, name: &str, part: Part, log: &[u8]) -> Result<()> {
        self.part(name, part, |old| *old = log.to_vec())
    }
}

impl Hold for MemoryHold {
    fn confirm(&mut self) -> Result<Timestamp> {
        self.store.reach().map_err(|cause| Error::lost(&self.name, cause))?;
        Ok(self.store.clock.now())
    }

    fn is_held(&mut self) -> bool {
        self.store.reach().is_ok()
    }

    fn load(&mut self) -> Result<Option<Loaded>> {
        let record = self.store.job(&self.name, |job| job.record.clone());
        Ok(Some(Loaded { record, now: self.store.clock.now(), visible: true }))
    }

    fn save(&mut self, record: &Record) -> Result<()> {
        self.store.job(&self.name, |job| (job.record, job.recorded) = (record.clone(), true));
        Ok(())
    }

    fn release(self: Box<Self>) {}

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
    fn timing(&self) -> Option<Timing> {
        None
    }

    fn share_with_children(&mut self) {}

    fn reclaim(&mut self) -> bool {
        true
    }

    #[cfg(unix)]
    fn descriptors(&self) -> std::io::Result<Vec<std::os::fd::OwnedFd>> {
        Ok(Vec::new())
    }
}

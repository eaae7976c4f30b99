//! A name and options, checked and bound to a store.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::name;
use crate::model::notes::Notes;
use crate::store::{self, Store, Wanted};
use crate::{Options, Result};

#[derive(Clone)]
pub struct Job(Arc<Parts>);

pub struct Parts {
    pub options: Options,
    pub store: Arc<dyn Store>,
    pub wanted: Wanted,
}

impl Job {
    pub fn new(name: &str, options: &Options) -> Result<Self> {
        name::check(name)?;
        options.check()?;
        Self::in_store(name, options.clone(), store::choose(options)?)
    }

    /// The lock `name` alone, to change what is stored about it.
    pub fn of_one_lock(name: &str, options: &Options) -> Result<Self> {
        let options = Options { slots: None, shared: None, record: None, ..options.clone() };
        let store = store::choose(&options)?;
        Self::in_store(name, options, store)
    }

    pub fn in_store(name: &str, options: Options, store: Arc<dyn Store>) -> Result<Self> {
        let slots = 1..=options.slot_count();
        let names: Vec<_> = slots.map(|slot| name::of_slot(name, slot)).collect();
        if let [_, .., last] = &names[..] {
            name::check(last).map_err(|error| error.explaining("with its slot's number"))?;
        }
        let (shared, is_recorded) = (options.is_shared(), options.writes_record());
        let wanted = Wanted { job: name.into(), names, shared, is_recorded };
        Ok(Self(Arc::new(Parts { options, store, wanted })))
    }

    pub fn name(&self) -> &str {
        &self.wanted.job
    }

    pub fn name_of_slot(&self, slot: u32) -> &str {
        &self.wanted.names[slot as usize - 1]
    }

    /// Whether a pause refuses a run with these options.
    pub fn is_paused(&self, notes: &Notes, now: Timestamp) -> bool {
        !self.options.ignores_pause && notes.pause_at(self.name(), now).is_some()
    }

    /// Equal for two jobs when their first locks are the same.
    pub fn address(&self) -> String {
        self.store.address(self.name())
    }
}

impl std::ops::Deref for Job {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

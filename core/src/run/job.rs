//! A name and options, checked and bound to a store.

use std::sync::Arc;

use crate::model::name;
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

    pub fn in_store(name: &str, options: Options, store: Arc<dyn Store>) -> Result<Self> {
        let slots = 1..=options.slot_count();
        let names: Vec<_> = slots.map(|slot| name::of_slot(name, slot)).collect();
        if let [_, .., last] = &names[..] {
            name::check(last).map_err(|error| error.explaining("with its slot's number"))?;
        }
        let wanted = Wanted { names, shared: options.is_shared() };
        Ok(Self(Arc::new(Parts { options, store, wanted })))
    }

    pub fn name(&self) -> &str {
        &self.wanted.names[0]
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

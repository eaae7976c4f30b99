//! The sign that a run leaves in `joblock_state` when `joblock_runs` fails it.
//!
//! A monitor's own rights say nothing of the jobs' user's, and old tables are no fault if the next
//! run upgrades them. So it is the run that tells, and the job's next recorded start clears the sign.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::fault::Fault;
use super::link::Link;
use super::schema;
use super::state::{self, UNRECORDED};
use super::statement::NewRow;
use crate::model::notes::Notes;
use crate::sys::mutex;

/// A user who may write neither table leaves none.
pub fn leave_sign(link: &Link, name: &str, fault: &Fault) {
    let row = state::row(name, UNRECORDED, schema::with_cure(fault).as_bytes());
    let write = row.or_replace(link.dialect.kind);
    let _ = link.ask(move |server| server.run(write));
}

pub fn cleared_sign(name: &str) -> NewRow {
    state::row(name, UNRECORDED, &[])
}

/// The signs that looks have met, by job.
#[derive(Default)]
pub struct Signs(Mutex<BTreeMap<String, String>>);

impl Signs {
    pub fn note(&self, name: &str, notes: &Notes) {
        let mut signs = mutex::lock(&self.0);
        match &notes.unrecorded {
            Some(cause) => signs.insert(name.into(), cause.clone()),
            None => signs.remove(name),
        };
    }

    /// What they say. A later call tells only of later looks.
    pub fn take(&self) -> Vec<String> {
        let signs = std::mem::take(&mut *mutex::lock(&self.0));
        let fault =
            |(name, cause)| format!("the last run of \"{name}\" could not be recorded: {cause}");
        signs.into_iter().map(fault).collect()
    }
}

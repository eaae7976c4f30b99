//! What a wrapper tells its job's descendants about its run, through the environment.

use std::ffi::OsString;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::record::{Content, json};
use crate::run::{Job, Run};
use crate::store::{Holder, Session, Store};
use crate::{Result, sys};

const VARIABLE: &str = "JOBLOCK_HELD";
const UNLOCKED: &str = "JOBLOCK_UNLOCKED";

/// It can outlive its run, in a daemon that the job left behind, so it proves nothing by itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Token {
    pub job: String,
    /// The name of the slot's lock.
    pub lock: String,
    pub address: String,
    pub file: Option<String>,
    pub shared: bool,
    pub pid: u32,
    pub run: Option<u64>,
    /// `None` if the run is not recorded.
    pub started: Option<Timestamp>,
    /// The directory of its [`Loan`](super::Loan).
    pub loan: Option<String>,
}

impl Token {
    /// Those of the wrappers above this process, the outermost first.
    pub fn inherited() -> Vec<Self> {
        let tokens = std::env::var(VARIABLE).ok();
        tokens.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
    }

    /// The lock that the nearest wrapper above this process is running without, if it is.
    pub fn unlocked_address() -> Option<String> {
        std::env::var(UNLOCKED).ok()
    }

    /// The variables that a wrapper sets for its job. `None` removes one.
    pub fn environment(run: &Run) -> Vec<(&'static str, Option<OsString>)> {
        let own = Self::of(run);
        let mut tokens = Self::inherited();
        // A job that starts its own successor would otherwise make the list grow for ever.
        tokens.retain(|token| token.address != own.address);
        let name = own.job.clone();
        let unlocked = (!run.is_locked()).then(|| own.address.clone().into());
        if run.is_locked() {
            tokens.push(own);
        }
        vec![
            ("JOBLOCK_NAME", Some(name.into())),
            ("JOBLOCK_RUN", run.number().map(|number| number.to_string().into())),
            ("JOBLOCK_SLOT", Some(run.slot.to_string().into())),
            (VARIABLE, Some(json::line_of(&tokens).into())),
            (UNLOCKED, unlocked),
        ]
    }

    fn of(run: &Run) -> Self {
        let loan = run.loan.as_ref().map(|loan| loan.directory().to_string_lossy().into());
        if let Some(lender) = &run.lender {
            return Self { loan, ..lender.token.clone() };
        }
        let (store, lock) = (&run.job.store, run.lock_name());
        Self {
            job: run.job.name().into(),
            lock: lock.into(),
            address: store.address(lock),
            file: store.lock_file(lock).map(|file| file.to_string_lossy().into()),
            shared: run.job.wanted.shared,
            pid: std::process::id(),
            run: run.number(),
            started: run.record().and_then(|record| record.started),
            loan,
        }
    }

    /// A shared lock cannot stand in for one that excludes everybody.
    pub fn lends_to(&self, job: &Job) -> bool {
        self.loan.is_some() && (job.wanted.shared || !self.shared)
    }

    /// The one of `job`'s locks that may be this token's.
    pub fn lock_in<'a>(&self, job: &'a Job) -> Option<&'a str> {
        match job.wanted.names.iter().find(|name| **name == self.lock) {
            Some(name) => Some(name),
            None => (job.address() == self.address).then(|| job.name()),
        }
    }

    /// Whether this token's run holds the lock `name` now.
    pub fn is_holder(
        &self,
        store: &dyn Store,
        session: &mut dyn Session,
        name: &str,
    ) -> Result<bool> {
        let is_here = || store.address(name) == self.address && sys::is_alive(self.pid);
        let look = match session.look(&[name], &[]).and_then(|mut looks| looks.remove(0)) {
            Ok(look) => look,
            // A wrapper that could not write the store may have a job that cannot read it.
            Err(_) if self.started.is_none() => return Ok(is_here()),
            Err(error) => return Err(error),
        };
        Ok(match (look.holder, &look.content) {
            (Holder::Recorded | Holder::Unseen, Content::Record(record)) => {
                (record.pid, record.started) == (Some(self.pid), self.started)
            }
            // Not every platform shows a holder that has no record.
            (holder, _) => (holder.exists() || self.started.is_none()) && is_here(),
        })
    }
}

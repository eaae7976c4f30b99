//! Ledgers: a row of `joblock_state` each, and a lock that no job's name can have.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::link::Link;
use super::schema::with_tables;
use super::server::{self, rows_in};
use super::state;
use crate::Result;
use crate::store::Ledger;

pub struct DatabaseLedger {
    link: Arc<Link>,
    /// The job's name, or the empty one.
    owner: String,
    part: String,
    is_locked: bool,
}

impl DatabaseLedger {
    pub fn new(link: Arc<Link>, owner: &str, part: &str) -> Self {
        Self { link, owner: owner.into(), part: part.into(), is_locked: false }
    }

    fn key(&self) -> String {
        self.link.key_of(&format!("\u{1}{} {}", self.part, self.owner))
    }
}

impl Ledger for DatabaseLedger {
    fn try_lock(&mut self) -> Result<bool> {
        let key = self.key();
        let locked = self.link.ask(move |server| server.lock(&key, false, Duration::ZERO));
        self.is_locked = locked.map_err(|fault| self.link.error("take a lock in", &fault))?;
        Ok(self.is_locked)
    }

    fn read(&mut self) -> Result<(Vec<u8>, Timestamp)> {
        let select = state::select_part(&self.owner, &self.part);
        let read = self.link.ask(move |server| {
            let (now, [found]) = server::with_heartbeat(server, [select])?;
            Ok((state::data_in(rows_in(found)?).unwrap_or_default(), now))
        });
        read.map_err(|fault| self.link.error("read joblock_state in", &fault))
    }

    fn write(&mut self, ledger: &[u8]) -> Result<()> {
        let row = state::row(&self.owner, &self.part, ledger);
        let write = row.or_replace(self.link.dialect.kind);
        let written =
            self.link.ask(move |server| with_tables(server, |server| server.run(write.clone())));
        written.map(drop).map_err(|fault| self.link.error("write joblock_state in", &fault))
    }
}

/// The connection may be shared, and so outlast this.
impl Drop for DatabaseLedger {
    fn drop(&mut self) {
        if self.is_locked {
            let unlock = (self.link.dialect.unlock)(&self.key(), false);
            let _ = self.link.ask(move |server| server.run(unlock));
        }
    }
}

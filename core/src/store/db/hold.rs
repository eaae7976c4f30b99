//! A database lock that is held: its row, and its release.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use super::link::Link;
use super::table::{self, Row};
use crate::store::db::fault::{Answer, Fault};
use crate::store::{Carrier, Hold, Loaded, Timing};
use crate::sys::Children;
use crate::warning::warn;
use crate::{Error, Record, Result, State};

pub struct DatabaseHold {
    link: Arc<Link>,
    name: String,
    key: String,
    /// The row as this holder last read or wrote it.
    row: Option<Row>,
    /// Set for `single_instance`, whose run a forked child may be about to adopt.
    children: Option<Children>,
}

impl DatabaseHold {
    pub fn new(link: Arc<Link>, name: &str, key: String) -> Self {
        Self { link, name: name.into(), key, row: None, children: None }
    }

    fn lost(&self, fault: Fault) -> Error {
        Error::lost(format_args!("\"{}\" in {}", self.name, self.link.place), &fault)
            .with_os_error(fault.raw_os_error())
    }

    /// A failed request costs only the record, unless the session has gone with it.
    fn error(&self, fault: Fault) -> Error {
        match self.link.confirm() {
            Ok(_) => Error::store("write joblock_runs in", &self.link.place, fault),
            Err(fault) => self.lost(fault),
        }
    }

    fn write(&mut self, record: Record) -> Answer<()> {
        let record = Record { name: self.name.clone(), ..record };
        let new = Row { record, key: self.key.clone(), session: self.link.session };
        let (old, row) = (self.row.clone(), new.clone());
        let written = self.link.ask(move |server| table::replace(server, old.as_ref(), &row));
        if matches!(written, Ok(()) | Err(Fault::Unreplicated)) {
            self.row = Some(new);
        }
        written
    }

    /// A run whose number a failover could give again goes unrecorded. Its start is taken back, or
    /// it would read crashed.
    fn write_running(&mut self, record: &Record) -> Answer<()> {
        let previous = self.row.as_ref().map(|row| row.record.clone()).unwrap_or_default();
        let written = self.write(record.clone());
        if let Err(Fault::Unreplicated) = written {
            self.write(previous)?;
        }
        written
    }

    /// An ending that is not written reads crashed, so it is worth some trouble: it outwaits a
    /// short backup, and does without characters that the database's encoding lacks.
    fn write_ending(&mut self, ending: &Record) -> Answer<()> {
        let (start, mut ending) = (Instant::now(), ending.clone());
        loop {
            let is_plain = ending.error.as_ref().is_none_or(|error| error.is_ascii());
            match self.write(ending.clone()) {
                Err(Fault::Blocked(_)) if start.elapsed() < self.link.timing().failover_after => {}
                Err(Fault::Failed(_)) if !is_plain => {
                    ending.error = ending.error.map(|error| error.escape_default().to_string());
                }
                written => return written,
            }
        }
    }

    /// Runs that disagree about the job's `key` do not exclude each other, but the row shows it.
    fn running_under_another_key(&self) -> Result<Option<String>> {
        let Some(row) = self.row.as_ref().filter(|row| row.key != self.key) else {
            return Ok(None);
        };
        let key = row.key.clone();
        let holder = self
            .link
            .ask(move |server| server.holders(&[&key]))
            .map_err(|fault| self.error(fault))?
            .remove(&row.key);
        let problem = || format!("\"{}\" is running under another key, {}", self.name, row.key);
        Ok((holder == Some(vec![row.session])).then(problem))
    }
}

impl Hold for DatabaseHold {
    fn confirm(&mut self) -> Result<Timestamp> {
        self.link.confirm().map_err(|fault| self.lost(fault))
    }

    fn is_held(&mut self) -> bool {
        self.link.is_alive()
    }

    fn load(&mut self) -> Result<Option<Loaded>> {
        let (dialect, name) = (self.link.dialect, self.name.clone());
        let read = self.link.ask(move |server| table::read_to_write(server, dialect, &name));
        let (row, now) = read.map_err(|fault| self.error(fault))?;
        self.row = row;
        if let Some(problem) = self.running_under_another_key()? {
            return Err(Error::invalid(problem));
        }
        let record = self.row.as_ref().map(|row| row.record.clone()).unwrap_or_default();
        Ok(Some(Loaded { record, now, visible: true }))
    }

    /// A record that is none keeps its run number: a fencing token that started again would be
    /// refused for ever.
    fn save(&mut self, record: &Record) -> Result<()> {
        let written = match record.status {
            State::Running => self.write_running(record),
            State::Never if self.row.is_none() => Ok(()),
            _ => self.write_ending(record),
        };
        written.map_err(|fault| self.error(fault))
    }

    /// Closing would free the lock too, but only some time after this has returned.
    fn release(self: Box<Self>) {
        let key = self.key.clone();
        let _ = self.link.ask(move |server| server.unlock(&key));
    }

    fn carrier(&mut self) -> &mut dyn Carrier {
        self
    }
}

impl Drop for DatabaseHold {
    fn drop(&mut self) {
        if !self.link.is_ours() {
            // A child on its way to adopt the run must not look gone, or the parent would end it.
            #[allow(clippy::forget_non_drop, reason = "on Unix it has a descriptor")]
            std::mem::forget(self.children.take());
        }
    }
}

impl Carrier for DatabaseHold {
    fn timing(&self) -> Option<Timing> {
        let timing = self.link.timing();
        Some(Timing { patience: timing.patience, failover_after: timing.failover_after })
    }

    /// A connection cannot be shared, so a child has to take the lock again.
    fn share_with_children(&mut self) {
        self.children = Some(Children::from_now_on());
    }

    fn reclaim(&mut self) -> bool {
        let alone = self.children.replace(Children::from_now_on()).is_none_or(Children::are_gone);
        if !alone {
            warn(format_args!(
                "a forked child has no lock on \"{}\" until it calls adopt",
                self.name
            ));
        }
        alone
    }

    #[cfg(unix)]
    fn descriptors(&self) -> std::io::Result<Vec<std::os::fd::OwnedFd>> {
        let copy = self.link.ask(|server| Ok(server.socket().copy()));
        Ok(vec![copy.map_err(std::io::Error::other)??])
    }
}

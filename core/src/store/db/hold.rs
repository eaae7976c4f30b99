//! A database lock that is held: its row, and its release.

use jiff::Timestamp;

use super::link::Link;
use super::server::{Answer, Fault, Server};
use super::table::{self, Row};
use crate::store::Hold;
use crate::sys::Children;
use crate::{Error, Record, Result};

pub struct DatabaseHold {
    link: Link,
    name: String,
    key: String,
    /// The row as this holder last read or wrote it.
    row: Option<Row>,
    /// Set for `single_instance`, whose run a forked child may be about to adopt.
    children: Option<Children>,
}

impl DatabaseHold {
    pub fn new(link: Link, name: &str, key: String) -> Self {
        Self { link, name: name.into(), key, row: None, children: None }
    }

    fn lost(&self, fault: Fault) -> Error {
        Error::lost(format_args!("\"{}\" in {}", self.name, self.link.place), fault)
    }

    /// A failed request costs only the record, unless the session has gone with it.
    fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut dyn Server) -> Answer<T> + Send + 'static,
    ) -> Result<T> {
        self.link.ask(request).map_err(|fault| match self.link.confirm() {
            Ok(()) => Error::store("write joblock_runs in", &self.link.place, fault),
            Err(fault) => self.lost(fault),
        })
    }

    fn load(&mut self) -> Result<Record> {
        let name = self.name.clone();
        self.row = self.ask(move |server| table::read_to_write(server, &name))?;
        Ok(self.row.as_ref().map(|row| row.record.clone()).unwrap_or_default())
    }

    fn save(&mut self, record: Record) -> Result<()> {
        let old = self.row.clone();
        let new = Row { record, key: self.key.clone(), session: self.link.session };
        let write =
            move |server: &mut dyn Server| table::replace(server, old.as_ref(), &new).map(|()| new);
        self.row = Some(self.ask(write)?);
        Ok(())
    }
}

impl Hold for DatabaseHold {
    fn begin(&mut self, next: &dyn Fn(Record, Timestamp) -> Record) -> Result<Option<Record>> {
        let record = next(self.load()?, self.ask(|server| server.pulse())?.now);
        self.save(record.clone()).map(|()| Some(record))
    }

    fn update(&mut self, record: &Record) -> Result<()> {
        self.link.confirm().map_err(|fault| self.lost(fault))?;
        self.save(record.clone())
    }

    fn read(&mut self) -> Option<Record> {
        let name = self.name.clone();
        Some(self.link.ask(move |server| table::read(server, &name)).ok()??.record)
    }

    /// Keeps the run number: a fencing token that started again would be refused for ever.
    fn erase(&mut self) -> Result<()> {
        let Record { name, run, .. } = self.load()?;
        let Some(key) = self.row.as_ref().map(|row| row.key.clone()) else { return Ok(()) };
        let problem = format!("\"{name}\" is running under the key {key}");
        if key != self.key && !self.ask(move |server| server.holders(&[&key]))?.is_empty() {
            return Err(Error::store("forget a job in", &self.link.place, problem));
        }
        self.save(Record { name, run, ..Record::default() })
    }

    /// Our own clock stands in when the server's is out of reach, and nothing can be written anyway.
    fn now(&mut self) -> Timestamp {
        self.link.ask(|server| server.pulse()).map_or_else(|_| Timestamp::now(), |pulse| pulse.now)
    }

    fn held(&mut self) -> bool {
        self.link.check().is_ok()
    }

    fn can_be_lost(&self) -> bool {
        true
    }

    fn release(mut self: Box<Self>, ending: Option<&Record>) -> Result<()> {
        if !self.link.is_ours() {
            // A child on its way to adopt the run must not look gone, or the parent would end it.
            #[allow(clippy::forget_non_drop, reason = "on Unix it has a descriptor")]
            std::mem::forget(self.children.take());
            return Ok(());
        }
        self.link.confirm().map_err(|fault| self.lost(fault))?;
        let saved = ending.map_or(Ok(()), |ending| self.save(ending.clone()));
        // Closing would free the lock too, but only some time after this has returned.
        let key = self.key.clone();
        let _ = self.link.ask(move |server| server.unlock(&key));
        saved
    }

    /// A connection cannot be shared, so a child has to take the lock again.
    fn share_with_children(&mut self) {
        self.children = Some(Children::from_now_on());
    }

    fn reclaim(&mut self) -> bool {
        self.children.replace(Children::from_now_on()).is_none_or(Children::are_gone)
    }

    #[cfg(unix)]
    fn descriptors(&self) -> std::io::Result<Vec<std::os::fd::OwnedFd>> {
        let copy = self.link.ask(|server| Ok(server.socket().copy()));
        Ok(vec![copy.map_err(std::io::Error::other)??])
    }
}

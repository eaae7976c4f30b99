//! One visit to a database.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::fault::Answer;
use super::hold::DatabaseHold;
use super::link::Link;
use super::look::Looker;
use super::server::Server;
use super::unrecorded::Signs;
use super::{blobs, logs, seats, state};
use crate::model::history::Output;
use crate::model::look::{Holder, Look};
use crate::model::notes::NoteKind;
use crate::store::{Hold, Rewrite, Session, Visitor, Wanted};
use crate::{PastRun, Result};

/// A server can wait for only one lock at a time, so a waiter for slots asks this often.
const SLOT_POLLING_TIME: Duration = Duration::from_millis(50);
const LOCKING: &str = "take the lock in";

pub struct DatabaseSession {
    link: Arc<Link>,
    /// The `key` option.
    key: Option<String>,
    signs: Arc<Signs>,
    /// A lock that a sleep has won and no try has handed out yet, and whether it is shared.
    won_asleep: Option<(String, bool)>,
}

impl DatabaseSession {
    pub fn new(link: Arc<Link>, key: Option<String>, signs: Arc<Signs>) -> Self {
        Self { link, key, signs, won_asleep: None }
    }

    fn key_of(&self, name: &str) -> String {
        self.key.clone().unwrap_or_else(|| self.link.key_of(name))
    }

    fn looker(&self) -> Looker<'_> {
        Looker { link: &self.link, key: self.key.as_deref(), signs: &self.signs }
    }

    fn ask<T: Send + 'static>(
        &self,
        action: &str,
        request: impl FnOnce(&mut dyn Server) -> Answer<T> + Send + 'static,
    ) -> Result<T> {
        self.link.ask(request).map_err(|fault| self.link.error(action, &fault))
    }
}

impl Session for DatabaseSession {
    fn try_lock(&mut self, wanted: &Wanted) -> Result<Option<(usize, Box<dyn Hold>)>> {
        let keys: Vec<_> = wanted.names.iter().map(|name| self.key_of(name)).collect();
        let (tried, shared) = (keys.clone(), wanted.shared);
        let won = match self.won_asleep.take() {
            Some(_) => Some(0),
            None => self.ask(LOCKING, move |server| lock_first_free(server, &tried, shared))?,
        };
        let Some(slot) = won else { return Ok(None) };
        let (link, name, key) = (self.link.clone(), &wanted.names[slot], keys[slot].clone());
        let mut hold = Box::new(DatabaseHold::new(link, wanted, name, key));
        if !wanted.is_recorded
            && let Err(fault) = hold.take_seat()
        {
            hold.release();
            return Err(self.link.error(LOCKING, &fault));
        }
        Ok(Some((slot, hold)))
    }

    fn sleep(&mut self, wanted: &Wanted, limit: Duration) -> Result<()> {
        let [name] = &wanted.names[..] else {
            std::thread::sleep(limit.min(SLOT_POLLING_TIME));
            return Ok(());
        };
        if self.won_asleep.is_none() {
            let (key, shared) = (self.key_of(name), wanted.shared);
            self.won_asleep = self.ask(LOCKING, move |server| {
                Ok(server.lock(&key, shared, limit)?.then_some((key, shared)))
            })?;
        }
        Ok(())
    }

    fn look(&mut self, names: &[&str]) -> Result<Vec<Result<Look>>> {
        let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        let mut looks = Vec::new();
        let looked = self.looker().at_named(&names, &mut |look| looks.push(look));
        looked.map(|()| looks).map_err(|fault| self.link.error("read", &fault))
    }

    fn look_at_busy(&mut self, name: &str) -> Result<Look> {
        // A user who may not read the table has been refused all the same.
        let Ok(mut looks) = self.look(&[name]) else {
            let place = self.link.place.clone();
            return Ok(Look::blank(name, place, Holder::Unrecorded, Timestamp::now()));
        };
        let look = looks.remove(0)?;
        Ok(if look.holder.exists() { look } else { Look { holder: Holder::Unknown, ..look } })
    }

    fn list(&mut self, each: Visitor) -> Result<()> {
        self.looker().at_all(each).map_err(|fault| self.link.error("read", &fault))
    }

    fn nameless_holders(&mut self) -> Result<Vec<Look>> {
        let place = &self.link.place;
        let look =
            |_| Look::blank("(unrecorded)", place.clone(), Holder::Unrecorded, Timestamp::now());
        Ok((0..self.ask("read", seats::count_taken)?).map(look).collect())
    }

    // Format 1 is read first: what a migration has taken from there is in the rows by then.

    fn history(&mut self, name: &str) -> Result<Vec<PastRun>> {
        let name = name.to_owned();
        self.ask("read joblock_history in", move |server| {
            let old = blobs::history(server, &name)?;
            let mut runs = logs::history(server, &name)?;
            runs.extend(old);
            runs.sort_by_key(|run| std::cmp::Reverse((run.started, run.run)));
            Ok(runs)
        })
    }

    fn outputs(&mut self, name: &str) -> Result<Vec<Output>> {
        let name = name.to_owned();
        self.ask("read joblock_log in", move |server| {
            Ok([blobs::outputs(server, &name)?, logs::outputs(server, &name)?].concat())
        })
    }

    fn rewrite_note(&mut self, name: &str, kind: NoteKind, rewrite: Rewrite) -> Result<()> {
        let rewritten = state::rewrite(&self.link, name, kind, rewrite);
        rewritten.map_err(|fault| self.link.error("write joblock_state in", &fault))
    }
}

/// A waiter that gives up must not make another run skip while its connection closes.
impl Drop for DatabaseSession {
    fn drop(&mut self) {
        if let Some((key, shared)) = self.won_asleep.take() {
            let unlock = (self.link.dialect.unlock)(&key, shared);
            let _ = self.link.ask(move |server| server.run(unlock));
        }
    }
}

fn lock_first_free(
    server: &mut dyn Server,
    keys: &[String],
    shared: bool,
) -> Answer<Option<usize>> {
    let taken = if keys.len() > 1 { server.holders(keys)? } else { Default::default() };
    for (slot, key) in keys.iter().enumerate() {
        if !taken.contains_key(key) && server.lock(key, shared, Duration::ZERO)? {
            return Ok(Some(slot));
        }
    }
    Ok(None)
}

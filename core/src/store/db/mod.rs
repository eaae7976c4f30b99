//! The database store: a lock that ends with its connection, and a row for each job.
//!
//! A [`Link`] is one connection and the thread that keeps it alive. What MySQL and PostgreSQL do
//! differently is behind [`Server`](server::Server); everything else is written once.

mod address;
mod fault;
mod hold;
mod link;
mod look;
#[cfg(feature = "mysql")]
pub mod mysql;
#[cfg(feature = "postgres")]
pub mod postgres;
mod server;
mod side;
mod stream;
mod table;
mod timing;
mod tls;
mod value;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use self::address::Address;
use self::hold::DatabaseHold;
use self::link::Link;
use self::look::Looker;
use self::side::SideTables;
use super::{Change, Hold, Holder, Look, Session, Store, Visitor, Wanted};
use crate::side::{Part, Sides};
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::server::Dialect;
use crate::{Error, Options, Result};

const RECORDING_TIME: Duration = Duration::from_millis(500);
/// A server can wait for only one lock at a time, so a waiter for slots asks this often.
const SLOT_POLLING_TIME: Duration = Duration::from_millis(50);

struct Database {
    dialect: &'static Dialect,
    address: Address,
    /// The one lock that every name means, when the `key` option is set.
    key: Option<String>,
}

pub fn store(dialect: &'static Dialect, url: &str, options: &Options) -> Result<Arc<dyn Store>> {
    let address = address::parse(url, dialect.kind)
        .map_err(|problem| Error::invalid(format_args!("the store URL {problem}")))?;
    if options.is_shared() && !dialect.has_shared_locks {
        return Err(Error::invalid(
            "MySQL and MariaDB have no shared lock: use slots, a directory or PostgreSQL",
        ));
    }
    let key = options.key.as_deref().map(dialect.check_key).transpose()?;
    Ok(Arc::new(Database { dialect, address, key }))
}

impl Store for Database {
    fn address(&self, name: &str) -> String {
        format!(
            "{} {} {:?}",
            self.dialect.kind.scheme(),
            self.address.identity(),
            self.key.as_deref().ok_or(name)
        )
    }

    fn lock_file(&self, _name: &str) -> Option<PathBuf> {
        None
    }

    fn open(&self) -> Result<Box<dyn Session>> {
        let link = Link::open(self.dialect, &self.address);
        let link = Arc::new(link.map_err(|fault| error("use", &self.address, fault))?);
        let sides = SideTables::new(link.clone());
        Ok(Box::new(DatabaseSession { key: self.key.clone(), link, sides, won_asleep: None }))
    }
}

struct DatabaseSession {
    key: Option<String>,
    link: Arc<Link>,
    sides: SideTables,
    /// A lock that a sleep has won, and that no try has handed out yet.
    won_asleep: Option<String>,
}

impl DatabaseSession {
    fn key_of(&self, name: &str) -> String {
        self.key.clone().unwrap_or_else(|| self.link.key_of(name))
    }

    fn looker<'a>(&'a self, parts: &'a [Part]) -> Looker<'a> {
        Looker { link: &self.link, sides: &self.sides, key: self.key.as_deref(), parts }
    }

    fn read_error(&self, fault: Fault) -> Error {
        error("read", &self.link.place, fault)
    }

    fn lock_error(&self, fault: Fault) -> Error {
        error("take the lock in", &self.link.place, fault)
    }
}

impl Session for DatabaseSession {
    fn place(&self) -> String {
        self.link.place.clone()
    }

    fn exists(&self) -> bool {
        true
    }

    fn now(&mut self) -> Result<Timestamp> {
        self.link.confirm().map_err(|fault| error("use", &self.link.place, fault))
    }

    fn try_lock(&mut self, wanted: &Wanted) -> Result<Option<(usize, Box<dyn Hold>)>> {
        let keys: Vec<_> = wanted.names.iter().map(|name| self.key_of(name)).collect();
        let won = try_keys(&self.link, keys.clone(), wanted.shared);
        let Some(slot) = won.map_err(|fault| self.lock_error(fault))? else { return Ok(None) };
        self.won_asleep = None;
        let (name, key) = (&wanted.names[slot], keys[slot].clone());
        Ok(Some((slot, Box::new(DatabaseHold::new(self.link.clone(), name, key)))))
    }

    /// A session is granted a lock that it has, so the next try finds out how this ended.
    fn sleep(&mut self, wanted: &Wanted, limit: Duration) -> Result<()> {
        let [name] = &wanted.names[..] else {
            std::thread::sleep(limit.min(SLOT_POLLING_TIME));
            return Ok(());
        };
        let (key, shared) = (self.key_of(name), wanted.shared);
        let waited =
            self.link.ask(move |server| Ok(server.lock(&key, shared, limit)?.then_some(key)));
        self.won_asleep = waited.map_err(|fault| self.lock_error(fault))?;
        Ok(())
    }

    fn look(&mut self, names: &[&str], parts: &[Part]) -> Result<Vec<Result<Look>>> {
        self.looker(parts).at_named(names).map_err(|fault| self.read_error(fault))
    }

    fn look_at_busy(&mut self, name: &str, parts: &[Part]) -> Result<Look> {
        // A user who may not read the table has been refused all the same.
        let Ok(mut looks) = self.look(&[name], parts) else {
            return Ok(Look::blank(name, self.place(), Holder::Unrecorded, Timestamp::now()));
        };
        let look = looks.remove(0)?;
        Ok(if look.holder.exists() { look } else { Look { holder: Holder::Unknown, ..look } })
    }

    fn list(&mut self, parts: &[Part], each: Visitor) -> Result<()> {
        self.looker(parts).at_all(each).map_err(|fault| self.read_error(fault))
    }

    fn recording_time(&self) -> Duration {
        RECORDING_TIME
    }

    fn load(&mut self, name: &str, parts: &[Part]) -> Sides {
        self.sides.load(name, parts)
    }

    fn poll(&mut self, name: &str, part: Part) -> Sides {
        self.sides.poll(name, part)
    }

    fn update(&mut self, name: &str, part: Part, change: Change) -> Result<()> {
        self.sides.update(name, part, change)
    }

    fn append(&mut self, name: &str, part: Part, line: &[u8]) -> Result<u64> {
        self.sides.append(name, part, line)
    }

    fn replace(&mut self, name: &str, part: Part, log: &[u8]) -> Result<()> {
        self.sides.replace(name, part, log)
    }
}

/// A waiter that gives up must not make another run skip while its connection closes.
impl Drop for DatabaseSession {
    fn drop(&mut self) {
        if let Some(key) = self.won_asleep.take() {
            let _ = self.link.ask(move |server| server.unlock(&key));
        }
    }
}

/// Takes the first of these locks that is free.
fn try_keys(link: &Link, keys: Vec<String>, shared: bool) -> Answer<Option<usize>> {
    let session = link.session;
    link.ask(move |server| {
        let keys: Vec<_> = keys.iter().map(String::as_str).collect();
        let taken = if keys.len() > 1 { server.holders(&keys)? } else { Default::default() };
        for (slot, &key) in keys.iter().enumerate() {
            if taken.contains_key(key) || !server.lock(key, shared, Duration::ZERO)? {
                continue;
            }
            // A proxy may have sent the request elsewhere, and a look-alike server may only say yes.
            if !server.holders(&[key])?.get(key).is_some_and(|all| all.contains(&session)) {
                return Err(Fault::broken("the server granted it, but not to this connection"));
            }
            return Ok(Some(slot));
        }
        Ok(None)
    })
}

fn error(action: &str, place: impl std::fmt::Display, fault: Fault) -> Error {
    Error::store(action, place, &fault).with_os_error(fault.raw_os_error())
}

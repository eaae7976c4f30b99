//! The database store: a lock that ends with its connection, and rows for each job.
//!
//! A [`Link`] is one connection and the thread that keeps it alive. What MySQL and PostgreSQL do
//! differently is behind [`Server`](server::Server); everything else is written once.

mod address;
mod blobs;
mod fault;
#[cfg(all(any(test, fuzzing), feature = "mysql", feature = "postgres"))]
pub mod fuzz;
mod hold;
mod inheritors;
mod jobs;
mod ledger;
mod link;
mod logs;
mod look;
#[cfg(feature = "mysql")]
pub mod mysql;
mod outage;
#[cfg(any(test, fuzzing))]
mod playback;
#[cfg(feature = "postgres")]
pub mod postgres;
mod runs;
mod schema;
mod seats;
mod server;
mod session;
mod state;
mod statement;
mod stream;
mod timing;
mod tls;
mod transaction;
mod unrecorded;
mod value;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::address::Address;
use self::ledger::DatabaseLedger;
use self::link::Link;
use self::server::Dialect;
use self::session::DatabaseSession;
use self::unrecorded::Signs;
use super::{Ledger, Session, Store};
use crate::sys::mutex;
use crate::{Error, Options, Result};

const RECORDING_TIME: Duration = Duration::from_millis(500);

struct Database {
    dialect: &'static Dialect,
    address: Address,
    /// The one lock that every name means, when the `key` option is set.
    key: Option<String>,
    shares_link: AtomicBool,
    shared_link: Mutex<Option<Arc<Link>>>,
    signs: Arc<Signs>,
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
    let (shares_link, shared_link, signs) = Default::default();
    Ok(Arc::new(Database { dialect, address, key, shares_link, shared_link, signs }))
}

impl Database {
    fn connect(&self) -> Result<Arc<Link>> {
        let link = Link::open(self.dialect, &self.address);
        link.map(Arc::new).map_err(|fault| link::error("use", &self.address, &fault))
    }

    fn link(&self) -> Result<Arc<Link>> {
        if !self.shares_link.load(Relaxed) {
            return self.connect();
        }
        let mut shared = mutex::lock(&self.shared_link);
        let link = match shared.take().filter(|link| link.is_alive()) {
            Some(link) => link,
            None => self.connect()?,
        };
        Ok(shared.insert(link).clone())
    }
}

impl Store for Database {
    fn place(&self) -> String {
        self.address.to_string()
    }

    fn address(&self, name: &str) -> String {
        let lock = self.key.as_deref().ok_or(name);
        format!("{} {} {lock:?}", self.dialect.kind.scheme(), self.address.identity())
    }

    /// Those of the jobs that were just looked at. One that has never been recorded is in no
    /// listing, so it is not among the names.
    fn faults(&self, _names: &[&str]) -> Vec<String> {
        self.signs.take()
    }

    fn is_down(&self, error: &Error) -> bool {
        outage::is_sign_of_one(error)
    }

    fn recording_time(&self) -> Duration {
        RECORDING_TIME
    }

    fn schema(&self, users: &[String], monitors: &[String]) -> Result<String> {
        Ok(schema::script(self.dialect, &self.address, users, monitors))
    }

    fn share_one_connection(&self) {
        self.shares_link.store(true, Relaxed);
    }

    fn open(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(DatabaseSession::new(self.link()?, self.key.clone(), self.signs.clone())))
    }

    fn ledger(&self, job: Option<&str>, part: &str) -> Result<Box<dyn Ledger>> {
        Ok(Box::new(DatabaseLedger::new(self.link()?, job.unwrap_or_default(), part)))
    }
}

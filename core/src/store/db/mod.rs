//! The database store: a lock that ends with its connection, and a row for each job.
//!
//! A [`Link`] is one connection and the thread that keeps it alive. What MySQL and PostgreSQL do
//! differently is behind [`Server`](server::Server); everything else is written once.

mod address;
mod hold;
#[allow(dead_code)]
mod link;
mod look;
#[cfg(feature = "mysql")]
pub mod mysql;
#[cfg(feature = "postgres")]
pub mod postgres;
#[allow(dead_code)]
mod server;
mod table;

use std::time::{Duration, Instant};

use jiff::Timestamp;

use self::address::Address;
use self::hold::DatabaseHold;
use self::link::Link;
use self::look::Jobs;
use self::server::{Answer, Dialect, Fault};
use super::{Holder, Look, Store, Taken, Wait};
use crate::record::Content;
use crate::{Error, Result};

/// How long a refused run gives the winner to write its row, and how often it looks.
const STAMPING_TIME: Duration = Duration::from_millis(500);
const STAMPING_NAP: Duration = Duration::from_millis(20);

struct Database {
    dialect: &'static Dialect,
    address: Address,
    /// The one lock that every name means, when the `key` option is set.
    key: Option<String>,
}

pub fn store(dialect: &'static Dialect, url: &str, key: Option<&str>) -> Result<Box<dyn Store>> {
    let address = Address::parse(url, dialect.port)
        .map_err(|problem| Error::invalid(format_args!("the store URL {problem}")))?;
    Ok(Box::new(Database { dialect, address, key: key.map(dialect.check_key).transpose()? }))
}

impl Database {
    fn connect(&self) -> Result<Link> {
        Link::open(self.dialect, &self.address)
            .map_err(|fault| Error::store("use", &self.address, fault))
    }

    fn survey(&self, jobs: Jobs) -> Result<Vec<Result<Look>>> {
        let looks = look::at(&self.connect()?, jobs);
        let looks = looks.map_err(|fault| Error::store("read", &self.address, fault))?;
        Ok(looks.into_iter().map(Ok).collect())
    }

    fn named(&self, names: &[&str]) -> Jobs {
        Jobs::Named {
            names: names.iter().map(|&name| name.into()).collect(),
            key: self.key.clone(),
        }
    }

    /// Who has just refused us, unless that cannot be told yet: until the winner has written its
    /// row, the row is the previous run's.
    fn refuser(&self, link: &Link, name: &str, since: Instant) -> Option<Look> {
        match look::at(link, self.named(&[name])).map(|mut looks| looks.remove(0)) {
            Ok(look) if look.holder == Holder::Recorded => Some(look),
            Ok(_) if since.elapsed() < STAMPING_TIME => None,
            Ok(look) => Some(Look { holder: Holder::Unknown, ..look }),
            // A user who may not read the table has been refused all the same.
            Err(_) => Some(Look {
                name: name.into(),
                path: link.place.clone(),
                content: Content::Blank,
                holder: Holder::Unknown,
                now: Timestamp::now(),
            }),
        }
    }
}

impl Store for Database {
    fn address(&self, name: &str) -> String {
        format!("{} {:?}", self.address, self.key.as_deref().ok_or(name))
    }

    fn take(&self, name: &str, wait: &Wait) -> Result<Taken> {
        let link = self.connect()?;
        let key = self.key.clone().unwrap_or_else(|| link.key_of(name));
        let failed = |fault| Error::store("take the lock in", &self.address, fault);
        let mut nap = Duration::ZERO;
        let mut refused = None;
        while !contend(&link, key.clone(), nap).map_err(failed)? {
            nap = match wait.next_nap()? {
                Some(nap) => nap,
                None => {
                    match self.refuser(&link, name, *refused.get_or_insert_with(Instant::now)) {
                        Some(look) => return Ok(Taken::Busy(Box::new(look))),
                        None => STAMPING_NAP,
                    }
                }
            };
        }
        Ok(Taken::Won(Box::new(DatabaseHold::new(link, self.dialect, name, key))))
    }

    fn look(&self, names: &[&str]) -> Result<Vec<Result<Look>>> {
        self.survey(self.named(names))
    }

    fn list(&self) -> Result<Vec<Result<Look>>> {
        self.survey(Jobs::All)
    }
}

/// One try, in which the server waits for at most `nap`.
fn contend(link: &Link, key: String, nap: Duration) -> Answer<bool> {
    let session = link.session;
    link.ask(move |server| {
        let won = server.lock(&key, false, nap)?;
        // A proxy may have sent the request elsewhere, and a look-alike server may only say yes.
        if won && server.holders(&[&key])?.get(&key) != Some(&vec![session]) {
            return Err(Fault::broken("the server granted it, but not to this connection"));
        }
        Ok(won)
    })
}

//! Seeing the runs that keep no record.
//!
//! A server tells who has a given lock, but MySQL cannot list the locks, and no key tells its job's
//! name. So such a run also takes one of a fixed set of locks, its seat, which anyone can ask about.

use std::time::Duration;

use super::fault::{Answer, Fault};
use super::server::Server;

const SEATS: i64 = 4096;

/// No job has a control character in its name.
fn key_of(server: &dyn Server, seat: i64) -> String {
    (server.dialect().key_of)(server.database(), &format!("\u{1}seat {seat}"))
}

/// Answers the seat's key. Sessions have different numbers, so the first try seldom fails.
pub fn take(server: &mut dyn Server) -> Answer<String> {
    let first = server.session().rem_euclid(SEATS);
    for seat in (first..SEATS).chain(0..first) {
        let key = key_of(server, seat);
        if server.lock(&key, false, Duration::ZERO)? {
            return Ok(key);
        }
    }
    Err(Fault::Failed(format!(
        "{SEATS} runs that keep no record are under way, which is the limit"
    )))
}

pub fn count_taken(server: &mut dyn Server) -> Answer<usize> {
    let keys: Vec<_> = (0..SEATS).map(|seat| key_of(server, seat)).collect();
    Ok(server.holders(&keys)?.len())
}

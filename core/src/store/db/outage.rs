//! Telling a server that is down from one that will never let us in. Only the first is worth waiting
//! for: a wrong password that is tried for an hour delays its error, and may get the host banned.

use std::io;

use crate::{Error, ErrorKind};

/// What this client, the servers and PgBouncer say while a server stops, starts or fails over.
const SIGNS: [&str; 12] = [
    "did not answer",
    "closed the connection",
    "timed out",
    "failed to lookup address",
    "is read-only",
    "the database system is",
    "terminating connection",
    "shutdown in progress",
    "connection was killed",
    "too many c",
    "server login has been failing",
    "cannot connect to server",
];

pub fn is_sign_of_one(error: &Error) -> bool {
    let cause = error.raw_os_error().map(|code| io::Error::from_raw_os_error(code).kind());
    let is_unreachable = cause.is_some_and(|kind| kind != io::ErrorKind::PermissionDenied);
    let text = error.to_string().to_lowercase();
    error.kind() == ErrorKind::Store && (is_unreachable || SIGNS.iter().any(|it| text.contains(it)))
}

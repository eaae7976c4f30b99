//! The one error type.

use std::fmt::{self, Display};
use std::io;

use crate::text;

/// A result whose error is joblock's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why joblock could not do what was asked. A busy lock is not an error.
///
/// The message names the cause and the path, is safe to print, and holds no password.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    cause: Option<OsError>,
}

/// The system's own error. Unlike an [`io::Error`] it can be cloned and can cross an unwind.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", io::Error::from_raw_os_error(*.0))]
struct OsError(i32);

/// The kinds of [`Error`] that a caller may want to tell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bad name or option, or a job that asks for the lock which its own wrapper holds.
    Invalid,
    /// The store cannot be used. This is the only kind that `fail_open` forgives.
    Store,
    /// The lock was lost before its release, so another run may have overlapped this one.
    Lost,
    /// The wait was given up through [`Options::cancel_when`](crate::Options::cancel_when).
    Cancelled,
}

impl Error {
    /// What kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The system's code for the cause (`errno` on Unix), if the system gave one.
    pub fn raw_os_error(&self) -> Option<i32> {
        self.cause.as_ref().map(|cause| cause.0)
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = text::printable(&text::mask_passwords(&message.to_string())).into_owned();
        Self { kind, message, cause: None }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// "cannot `action` `place`: `cause`".
    pub(crate) fn store(action: &str, place: impl Display, cause: impl Display) -> Self {
        Self::new(ErrorKind::Store, format_args!("cannot {action} {place}: {cause}"))
    }

    /// Like [`store`](Self::store), and keeps the system's code.
    pub(crate) fn io(action: &str, place: impl Display, cause: &io::Error) -> Self {
        Self::store(action, place, cause).with_os_error(cause.raw_os_error())
    }

    pub(crate) fn with_os_error(self, code: Option<i32>) -> Self {
        Self { cause: code.map(OsError), ..self }
    }

    /// The same error, said as the reason for `consequence`.
    pub(crate) fn explaining(self, consequence: impl Display) -> Self {
        Self { cause: self.cause.clone(), ..Self::new(self.kind, format!("{consequence}: {self}")) }
    }

    pub(crate) fn lost(place: impl Display, cause: impl Display) -> Self {
        Self::new(ErrorKind::Lost, format_args!("lost the lock {place}: {cause}"))
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause.as_ref()?)
    }
}

//! The one error type.

use std::fmt::Display;

use crate::text;

/// A result whose error is joblock's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why joblock could not do what was asked. A busy lock is not an error.
///
/// The message names the cause and the path, is safe to print, and holds no password.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`] that a caller may want to tell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bad name or option.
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

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = text::printable(&text::mask_passwords(&message.to_string())).into_owned();
        Self { kind, message }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// "cannot `action` `place`: `cause`".
    pub(crate) fn store(action: &str, place: impl Display, cause: impl Display) -> Self {
        Self::new(ErrorKind::Store, format_args!("cannot {action} {place}: {cause}"))
    }

    pub(crate) fn lost(place: impl Display, cause: impl Display) -> Self {
        Self::new(ErrorKind::Lost, format_args!("lost the lock {place}: {cause}"))
    }
}

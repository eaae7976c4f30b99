//! What came of trying for a lock.

use crate::Status;

/// What came of trying for a lock. Busy is an ordinary answer, not an error.
#[derive(Debug)]
#[must_use]
pub enum Attempt<T> {
    /// The lock was taken (or, with `fail_open`, the store could not be used).
    Won(T),
    /// The run was refused: another holds the lock, or see [`Status::refusal`].
    Busy(Box<Status>),
}

impl<T> Attempt<T> {
    /// The value, unless the lock was busy.
    pub fn won(self) -> Option<T> {
        match self {
            Self::Won(value) => Some(value),
            Self::Busy(_) => None,
        }
    }

    /// Converts the value, unless the lock was busy.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Attempt<U> {
        match self {
            Self::Won(value) => Attempt::Won(convert(value)),
            Self::Busy(holder) => Attempt::Busy(holder),
        }
    }
}

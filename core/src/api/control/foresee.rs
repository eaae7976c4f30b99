//! Asking whether a run would be refused, without starting one.

use crate::run::{Job, foresight};
use crate::{ErrorKind, Options, Result, Status};

/// If a look shows that a run with these options would be refused, counts that and answers why.
pub fn foresee(name: &str, options: &Options) -> Result<Option<Status>> {
    match foresight::foresee(&Job::new(name, options)?) {
        Err(error) if error.kind() == ErrorKind::Store && options.fails_open() => Ok(None),
        foreseen => foreseen,
    }
}

//! The store of someone who names none.

use super::file::{DefaultStore, FileStore, Former};
use crate::{Result, sys};

pub fn store() -> Result<FileStore> {
    let (formers, without_sudo) = (Vec::<Former>::new(), Vec::new());
    let store = DefaultStore { mode: 0o700, formers, without_sudo, cure: |_| None };
    Ok(FileStore::by_default(sys::default_store(), store))
}

//! Noticing a store that lies inside one release of an application, so that a deploy starts another.

use std::path::{Path, PathBuf};

use super::place::Place;
use crate::{Error, Result};

/// For a job that is about to get its first lock file here: an error if another release has one.
/// `fail_open` must not forgive that, since the job may be running there.
pub fn check(lock: &Place) -> Result<()> {
    let store = lock.directory();
    let Some(twin) = store.ancestors().skip(1).find_map(|release| twin_of(lock, release)) else {
        return Ok(());
    };
    Err(Error::invalid(format_args!(
        "the store {} is inside one release, so a deploy gives it new locks and periods: the job \
         is already in {}. Move that store to a directory that all releases share, and name it by \
         its real path",
        store.display(),
        twin.display()
    )))
}

/// The store that has the job in a directory beside `release`, if that is one.
fn twin_of(lock: &Place, release: &Path) -> Option<PathBuf> {
    let is_among_releases = release.parent()?.ends_with("releases");
    if !is_among_releases && !release.is_symlink() {
        return None;
    }
    let real = release.canonicalize().ok()?;
    // A link with its target's name, such as /var/run, stands for a directory that was moved.
    let is_switched = real.file_name() != release.file_name();
    let real_store = lock.directory().ancestors().find_map(|path| path.canonicalize().ok())?;
    // A link further down may lead out again, to what the releases share.
    if !(is_among_releases || is_switched) || !real_store.starts_with(&real) {
        return None;
    }
    let within = lock.directory().strip_prefix(release).ok()?;
    let siblings = real.parent()?.read_dir().ok()?.flatten();
    let mut stores = siblings.filter_map(|sibling| sibling.path().join(within).canonicalize().ok());
    stores.find(|store| *store != real_store && store.join(&lock.file_name).is_file())
}

//! Looking at jobs. Nothing here creates anything, and only [`forget`] takes a lock.

use crate::record::Content;
use crate::store::{self, Look, Taken, Wait};
use crate::warning::warn;
use crate::{Attempt, Options, Result, Status, name};

/// The status of one job. Looking takes no lock, so it never makes a real run skip.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let options = joblock::Options::new().store(directory.path());
/// let status = joblock::status("backup", &options)?;
/// assert_eq!(status.status, joblock::State::Never);
/// assert!(status.alerts.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn status(name: &str, options: &Options) -> Result<Status> {
    status_of_each(&[name], options)?.remove(0)
}

/// The status of each named job, in the order given, at the cost of one visit to the store.
pub fn status_of_each(names: &[&str], options: &Options) -> Result<Vec<Result<Status>>> {
    names.iter().try_for_each(|name| name::check(name))?;
    Ok(judge(store::choose(options)?.look(names)?, options))
}

/// The status of every job in the store, by name, after an error for each record that cannot be read.
pub fn statuses(options: &Options) -> Result<Vec<Result<Status>>> {
    let mut all = judge(store::choose(options)?.list()?, options);
    all.sort_by_cached_key(|job| job.as_ref().ok().map(|status| status.name.clone()));
    Ok(all)
}

fn judge(looks: Vec<Result<Look>>, options: &Options) -> Vec<Result<Status>> {
    looks.into_iter().map(|look| Status::judge(look?, options)).collect()
}

/// Blanks a retired job's record, under its lock, and answers whether there was one.
pub fn forget(name: &str, options: &Options) -> Result<Attempt<bool>> {
    name::check(name)?;
    let store = store::choose(options)?;
    let look = store.look(&[name])?.remove(0)?;
    if look.content == Content::Blank && !look.holder.exists() {
        return Ok(Attempt::Won(false));
    }
    match store.take(name, &Wait::new(options))? {
        Taken::Won(mut hold) => {
            let erased = hold.erase();
            erased.and(hold.release(None)).map(|()| Attempt::Won(true))
        }
        Taken::Busy(look) => Attempt::busy(*look, options),
    }
}

/// [`statuses`], with a warning in place of each record that cannot be read.
pub fn readable_statuses(options: &Options) -> Result<Vec<Status>> {
    Ok(statuses(options)?.into_iter().filter_map(|status| status.map_err(warn).ok()).collect())
}

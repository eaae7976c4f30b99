//! Saying what is expected of a job, without running it.

use crate::model::declaration::GivenSchedule;
use crate::model::name;
use crate::run::{Job, declaration};
use crate::{Options, Result};

/// Stores the job's `schedule`, `grace`, `zone`, `stalled_after` and `overdue_after`, as far as
/// they are given. From then on the job is listed, and can have alerts before its first run.
///
/// It takes no lock, so it also works during a run. To repeat it changes nothing.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let options = joblock::Options::new().store(directory.path());
/// joblock::declare("backup", &options.clone().schedule("30 2 * * *").zone("UTC"))?;
/// assert!(joblock::status("backup", &options)?.next_due.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn declare(name: &str, options: &Options) -> Result<()> {
    name::check(name)?;
    options.check()?;
    let given = GivenSchedule::of(options)?;
    let job = Job::of_one_lock(name, options)?;
    declaration::declare(&job, &given, &mut *job.store.open()?)
}

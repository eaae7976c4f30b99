//! `joblock forget`.

use joblock::Attempt;

use crate::args::Job;
use crate::{Exit, say};

pub fn forget(job: &Job) -> Exit {
    match joblock::forget(&job.name, &job.place.options())? {
        Attempt::Won(true) => {}
        Attempt::Won(false) => say(format_args!("\"{}\" has no record", job.name)),
        Attempt::Busy(holder) => {
            return Err(format!("not forgotten: {}", holder.busy_message()).into());
        }
    }
    Ok(0)
}

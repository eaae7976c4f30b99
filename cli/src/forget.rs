//! `joblock forget`.

use joblock::{Attempt, host};

use crate::args::Job;
use crate::exit::Exit;
use crate::output::messages::say;

pub fn forget(job: &Job) -> Exit {
    let options = job.place.options();
    match joblock::forget(&job.name, &options)? {
        Attempt::Won(true) => {}
        Attempt::Won(false) => {
            let store = host::survey(&[&job.name], &options)?.store;
            say(format_args!("\"{}\" has no record in {store}", job.name));
        }
        Attempt::Busy(holder) => {
            return Err(format!("not forgotten: {}", holder.busy_message()).into());
        }
    }
    Ok(0)
}

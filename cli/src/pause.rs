//! `joblock pause` and `joblock resume`.

use std::thread::sleep;
use std::time::{Duration, Instant};

use joblock::host::{self, age, printable};
use joblock::{Options, Pause, State, Status};

use crate::args::{self, NamedOrAll};
use crate::report::{Survey, pause_terms, print};
use crate::{Exit, say};

const STILL_RUNNING: i32 = 124;
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub fn pause(wanted: &args::Pause) -> Exit {
    let (jobs, options) = (&wanted.jobs, wanted.jobs.place.options());
    // Looked at first, because pausing creates a mistyped store.
    Survey::take(&jobs.names, &options)?.say_absences();

    let mut holders = write_pauses(wanted, &options)?;
    for holder in &holders {
        say(still_running(holder));
    }
    let start = Instant::now();
    while let Some(limit) = wanted.wait.filter(|_| !holders.is_empty()) {
        if start.elapsed() >= limit {
            say(format_args!(
                "\"{}\" is still running after {}; the pause stays until joblock resume",
                holders[0].name,
                age(limit)
            ));
            return Ok(STILL_RUNNING);
        }
        sleep(POLL_INTERVAL);
        if !is_any_running(jobs, &options)? {
            // The wait has used up some of the pause, or all of it.
            holders = write_pauses(wanted, &options)?;
        }
    }
    confirm(jobs, &options)
}

pub fn resume(jobs: &NamedOrAll) -> Exit {
    let options = jobs.place.options();
    let mut unpaused = Vec::new();
    if jobs.all && !joblock::resume_all(&options)? {
        say("the store was not paused as a whole");
    }
    for name in &jobs.names {
        if !joblock::resume(name, &options)? {
            unpaused.push(name);
        }
    }

    let survey = Survey::take(&jobs.names, &options)?;
    let cure = if jobs.all { "resume it by name" } else { "use joblock resume --all" };
    for job in survey.rows.iter().filter(|job| job.is_paused() && is_first_slot(job)) {
        say(format_args!("\"{}\" is still {}: {cure}", job.name, pause_terms(job)));
        unpaused.retain(|&name| *name != job.name);
    }
    for name in unpaused {
        say(format_args!("\"{name}\" was not paused in {}", survey.store));
    }
    Ok(0)
}

/// Answers the runs that hold a lock now. No other run can start.
fn write_pauses(wanted: &args::Pause, options: &Options) -> joblock::Result<Vec<Status>> {
    let mut pause = Pause::new();
    if let Some(length) = wanted.length {
        pause = pause.duration(length);
    }
    if let Some(reason) = &wanted.reason {
        pause = pause.reason(reason);
    }
    if wanted.jobs.all {
        return joblock::pause_all(&pause, options);
    }
    let mut holders = Vec::new();
    for name in &wanted.jobs.names {
        holders.extend(joblock::pause(name, &pause, options)?);
    }
    Ok(holders)
}

fn still_running(holder: &Status) -> String {
    let mut text = format!("\"{}\" is still running", holder.name);
    if let (Some(pid), Some(host), Some(time)) = (holder.pid, &holder.host, holder.duration()) {
        text += &format!(" (pid {pid} on {host}, for {})", age(time));
    }
    text
}

/// Reads the pauses back, since one that a run would not heed must not pass for a success.
fn confirm(jobs: &NamedOrAll, options: &Options) -> Exit {
    // A pause of the whole store shows in the status of any name.
    let names = if jobs.all { &["all jobs".to_owned()][..] } else { &jobs.names };
    let survey = Survey::take(names, options)?;
    for job in survey.rows.iter().filter(|job| is_first_slot(job) && job.is_paused()) {
        let line = format!("{} in {}: {}", job.name, survey.store, pause_terms(job));
        print(|out| writeln!(out, "{}", printable(&line)))?;
    }
    Ok(0)
}

fn is_first_slot(job: &Status) -> bool {
    job.slot.is_none_or(|slot| slot == 1)
}

fn is_any_running(jobs: &NamedOrAll, options: &Options) -> joblock::Result<bool> {
    if jobs.all {
        return Ok(!host::all_holders(options)?.is_empty());
    }
    Ok(Survey::take(&jobs.names, options)?.rows.iter().any(|job| job.status == State::Running))
}

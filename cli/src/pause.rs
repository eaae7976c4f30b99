//! `joblock pause` and `joblock resume`.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use joblock::host::{self, age, printable};
use joblock::{Options, Pause, State, Status};

use crate::args::{self, NamedOrAll};
use crate::exit::{Exit, OWN_ERROR};
use crate::output::messages::say;
use crate::report::{Survey, held_back, pause_terms, print};

const EVERY_JOB: &str = "every job";
const STILL_RUNNING: i32 = 124;
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const WHOSE_STORE: &str = "if the jobs are another user's, pause them as that user";
const NOT_HEEDED: &str = "either the pause is over already, or the directory is a sticky one such \
    as /tmp, where only root or the lock file's owner can pause a job";

/// The jobs that the command is about.
struct Chosen {
    /// With patterns turned into names.
    names: Vec<String>,
    /// Those, and each host's job of them.
    covered: Vec<String>,
    all: bool,
    except: Vec<String>,
}

impl Chosen {
    fn of(jobs: &NamedOrAll, except: &[String]) -> Result<Self, Box<dyn std::error::Error>> {
        let names = Self::names_in(jobs)?;
        let covered = host::with_hosts(&as_strs(&names), &jobs.place.options())?;
        Ok(Self { names, covered, all: jobs.all, except: except.to_vec() })
    }

    /// A deploy must not go ahead on a pattern that has paused nothing, or may have left a job out.
    fn names_in(jobs: &NamedOrAll) -> Result<Vec<String>, Box<dyn std::error::Error>> {
        if jobs.matching.patterns.is_empty() {
            return Ok(jobs.names.clone());
        }
        let mut survey = Survey::take(&[], &jobs.place.options())?.narrowed(&jobs.matching);
        if let Some(error) = survey.unreadable.pop() {
            return Err(format!("cannot tell which jobs match, so name them: {error}").into());
        }
        if survey.rows.is_empty() {
            return Err(survey.absences().join("; ").into());
        }
        survey.say_absences();
        Ok(survey.job_names())
    }

    /// The names that ought to be a job's. One that stands for its hosts' jobs need not be.
    fn expected(&self, options: &Options) -> joblock::Result<Vec<String>> {
        let spared = host::with_hosts(&as_strs(&self.except), options)?;
        let names = [self.covered.clone(), spared].concat();
        let bare: HashSet<_> = names.iter().filter_map(|name| host::bare_name(name)).collect();
        Ok(names.iter().filter(|name| !bare.contains(name.as_str())).cloned().collect())
    }

    fn spares(&self, job: &Status) -> bool {
        self.except.iter().any(|name| host::name_covers(name, job.job_name()))
    }
}

pub fn pause(wanted: &args::Pause) -> Exit {
    let (jobs, options) = (&Chosen::of(&wanted.jobs, &wanted.except)?, wanted.jobs.place.options());
    // Looked at first, because a pause gives a mistyped name a place in the store.
    let before = Survey::take(&jobs.expected(&options)?, &options)?;
    let holders = write_pauses(wanted, jobs, &options)?;
    if before.store_exists {
        before.say_absences();
    } else {
        say(format_args!("no job has run in {} yet: {WHOSE_STORE}", before.store));
    }
    for holder in holders {
        say(still_running(&holder));
    }
    if let Some(limit) = wanted.wait
        && let Some(holder) = await_holders(wanted, jobs, &options, limit)?
    {
        let (name, limit) = (&holder.name, age(limit));
        say(format_args!("\"{name}\" is still running after {limit}; the pause stays"));
        return Ok(STILL_RUNNING);
    }
    confirm(jobs, &options)
}

pub fn resume(wanted: &NamedOrAll) -> Exit {
    let (jobs, options) = (Chosen::of(wanted, &[])?, wanted.place.options());
    let has_resumed_all = jobs.all && joblock::resume_all(&options)?;
    let mut resumed = host::resume_each(&as_strs(&jobs.names), &options)?;
    let mut unpaused = jobs.names.clone();
    unpaused.retain(|job| !resumed.iter().any(|name| host::name_covers(name, job)));

    let survey = Survey::take(&jobs.covered, &options)?;
    survey.say_notices();
    if has_resumed_all {
        resumed.push(EVERY_JOB.into());
    } else if jobs.all {
        say(format_args!("{} was not paused as a whole", survey.store));
    }
    for job in survey.rows.iter().filter(|job| job.is_paused() && is_first_slot(job)) {
        say(format_args!("\"{}\" is still {}: {}", job.name, pause_terms(job), cure(job)));
        unpaused.retain(|name| *name != job.name);
        resumed.retain(|name| *name != job.name);
    }
    for job in survey.rows.iter().filter(|job| job.held_back > 0 && !job.is_paused()) {
        say(format_args!("\"{}\": {}", job.name, held_back(job)));
    }
    for name in unpaused {
        say(format_args!("\"{name}\" was not paused in {}", survey.store));
    }
    for name in resumed {
        let line = format!("{name} in {}: resumed", survey.store);
        print(|out| writeln!(out, "{}", printable(&line)))?;
    }
    Ok(0)
}

fn cure(paused: &Status) -> String {
    match paused.paused_name() {
        None => "use joblock resume --all".into(),
        Some(name) if name == paused.job_name() => "resume it by name".into(),
        Some(name) => format!("resume \"{name}\", which is paused on every host"),
    }
}

/// Answers the runs that hold a lock now. No other run can start.
fn write_pauses(
    wanted: &args::Pause,
    jobs: &Chosen,
    options: &Options,
) -> joblock::Result<Vec<Status>> {
    let mut pause = Pause::new();
    if let Some(length) = wanted.length {
        pause = pause.duration(length);
    }
    if let Some(reason) = &wanted.reason {
        pause = pause.reason(reason);
    }
    if jobs.all {
        let pause = jobs.except.iter().fold(pause, Pause::except);
        return joblock::pause_all(&pause, options);
    }
    host::pause_each(&as_strs(&jobs.names), &pause, options)
}

fn as_strs(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

fn still_running(holder: &Status) -> String {
    let mut text = format!("\"{}\" is still running", holder.name);
    if let (Some(pid), Some(host), Some(time)) = (holder.pid, &holder.host, holder.duration()) {
        text += &format!(" (pid {pid} on {host}, for {})", age(time));
    }
    text
}

/// Answers a run that has outlasted `limit`, if one has.
fn await_holders(
    wanted: &args::Pause,
    jobs: &Chosen,
    options: &Options,
    limit: Duration,
) -> joblock::Result<Option<Status>> {
    let start = Instant::now();
    loop {
        let holder = match any_holder(jobs, options)? {
            // The wait has used up some of the pause, or all of it, so it is begun again.
            None => write_pauses(wanted, jobs, options)?.pop(),
            holder => holder,
        };
        if holder.is_none() || start.elapsed() >= limit {
            return Ok(holder);
        }
        sleep(POLL_INTERVAL);
    }
}

/// A job that cannot be seen may be running, so that is an error.
fn any_holder(jobs: &Chosen, options: &Options) -> joblock::Result<Option<Status>> {
    let mut survey = Survey::take(&jobs.covered, options)?;
    if let Some(error) = survey.unreadable.pop() {
        return Err(error);
    }
    match survey.rows.into_iter().find(|job| job.status == State::Running && !jobs.spares(job)) {
        // A listing leaves out the runs that keep no record.
        None if jobs.all => {
            Ok(host::all_holders(options)?.into_iter().find(|job| !jobs.spares(job)))
        }
        holder => Ok(holder),
    }
}

/// Reads the pauses back, since one that a run would not heed must not pass for a success.
fn confirm(jobs: &Chosen, options: &Options) -> Exit {
    let survey = Survey::take(&jobs.covered, options)?;
    survey.say_notices();
    for fault in &survey.faults {
        host::warn(fault);
    }
    let mut code = 0;
    for job in survey.rows.iter().filter(|job| is_first_slot(job) && !jobs.spares(job)) {
        if !job.is_paused() {
            say(format_args!("\"{}\" is not paused: {NOT_HEEDED}", job.name));
            code = OWN_ERROR;
        } else if !jobs.all {
            show(&job.name, job, &survey.store)?;
        }
    }
    if jobs.all {
        // A pause of the whole store shows in the status of any name.
        let any_job = joblock::status(EVERY_JOB, options)?;
        if any_job.is_paused() {
            let but = if jobs.except.is_empty() { "" } else { " but " };
            show(&format!("{EVERY_JOB}{but}{}", jobs.except.join(", ")), &any_job, &survey.store)?;
        }
    }
    Ok(code)
}

fn show(who: &str, job: &Status, store: &str) -> Result<(), String> {
    let line = format!("{who} in {store}: {}", pause_terms(job));
    print(|out| writeln!(out, "{}", printable(&line)))
}

fn is_first_slot(job: &Status) -> bool {
    job.slot.is_none_or(|slot| slot == 1)
}

//! `joblock crontab check`.

use std::collections::HashMap;
use std::io::{self, Write};

use clap::error::ErrorKind;
use joblock::host::{self, Timetable, Zone};
use joblock::{Period, Timestamp};

use super::call::{self, Call};
use super::hazards::BARE_PERCENT;
use super::source::{find_program, is_program};
use super::steps::{Step, steps_of};
use super::table::{Entry, Table, When};
use super::variables::UNKNOWN;
use crate::args::Command;
use crate::exit::Exit;
use crate::usage;

/// The first line, and the command, of each job: by its user, store and name.
type Jobs = HashMap<(Option<String>, Option<String>, String), (usize, String)>;

pub fn check(table: &Table) -> Exit {
    let mut found: Vec<_> = table.blemishes.iter().map(|&(at, it)| (at, it.to_owned())).collect();
    let mut jobs = Jobs::new();
    for line in &table.lines {
        let problems = match &line.entry {
            Ok(Some(entry)) => of_entry(table, line.number, entry, &mut jobs),
            Ok(None) => continue,
            Err(problem) => vec![problem.clone()],
        };
        found.extend(problems.into_iter().map(|problem| (line.number, problem)));
    }
    found.sort_by_key(|(number, _)| *number);
    for (number, problem) in &found {
        writeln!(io::stdout(), "{}", table.about(*number, problem))?;
    }
    Ok(i32::from(!found.is_empty()))
}

fn of_entry(table: &Table, number: usize, entry: &Entry, jobs: &mut Jobs) -> Vec<String> {
    let variables = table.variables_of(entry);
    let steps = match steps_of(&entry.command, variables.clone()) {
        Ok(steps) => steps,
        Err(_) if !entry.input.is_empty() => return vec![BARE_PERCENT.into()],
        Err(problem) => return vec![format!("the shell cannot read it, since {problem}")],
    };
    let mut problems = Vec::from_iter(bare_percent(entry, &steps));
    for step in steps.iter().filter(|step| call::is_joblock(step)) {
        // busybox's cron passes on the PATH that it was started with.
        problems.extend(not_found(step).filter(|_| !table.source.is_for_busybox));
        problems.extend(step.variables.fault_of_store().map(String::from));
        let Some(call) = Call::of(step) else {
            problems.extend(refusal(&step.words[1..]));
            continue;
        };
        let arguments = [&["run".to_owned()], &*call.words].concat();
        problems.extend(call.mistake.clone().or_else(|| refusal(&arguments)));
        problems.extend(outside_the_lock(&call));
        problems.extend(name_clash(&call, entry, number, jobs));
        if let When::Ticks(expression) = &entry.when {
            let timing =
                call::zone_of_cron(&variables).and_then(|it| timing(&call, expression, it));
            problems.extend(timing.unwrap_or_else(|error| Some(error.to_string())));
        }
    }
    problems
}

/// Input that follows the quotes of `-c 'LINE'` is meant: `convert` writes it so.
fn bare_percent(entry: &Entry, steps: &[Step]) -> Option<String> {
    let has_line = steps.iter().filter_map(Call::of).any(|call| call.step.has_letter('c'));
    let is_meant = has_line && entry.written.ends_with(['\'', '"']);
    let cure = "or if the rest is input, put it straight after joblock run NAME -c 'LINE'";
    (!entry.input.is_empty() && !is_meant).then(|| format!("{BARE_PERCENT}, {cure}"))
}

fn not_found(step: &Step) -> Option<String> {
    let (program, path) = (&step.words[0], step.variables.get("PATH").unwrap_or_default());
    // sudo and a login shell have a PATH of their own.
    if step.has_switched_user || step.is_nested || format!("{program}{path}").contains(UNKNOWN) {
        return None;
    }
    if program.contains('/') {
        let is_there = is_program(&step.directory.join(program));
        return (!is_there).then(|| format!("there is no program {program}: correct its path"));
    }
    let cure = "write its full path, or set PATH at the top";
    let is_found = find_program(program, path.as_ref()).is_some();
    (!is_found).then(|| format!("joblock is not on the crontab's PATH, {path}: {cure}"))
}

/// What joblock would say to these arguments.
fn refusal(arguments: &[String]) -> Option<String> {
    let is_unknown = arguments.iter().take_while(|it| *it != "--").any(|it| it.contains(UNKNOWN));
    let (kind, message) = match usage::try_out(arguments) {
        Ok(Command::Run(run)) => {
            let error =
                host::check_name(&run.name).and(host::check_options(&run.options())).err()?;
            (ErrorKind::ValueValidation, error.to_string())
        }
        Ok(_) | Err((ErrorKind::DisplayHelp | ErrorKind::DisplayVersion, _)) => return None,
        Err(mistake) => mistake,
    };
    let is_sure = !is_unknown || (kind == ErrorKind::UnknownArgument && !message.contains(UNKNOWN));
    is_sure.then_some(message)
}

fn outside_the_lock(call: &Call) -> Option<String> {
    let is_told_of_skips = call.value("busy-exit-code").is_some_and(|code| code != "0");
    let what = match &*call.step.after {
        "|" | "|&" => "the pipe",
        "&&" if !is_told_of_skips => "&&",
        _ => return None,
    };
    Some(format!(
        "what follows {what} runs outside the lock, even when the job is skipped: \
        write joblock run NAME -c 'WHOLE LINE'"
    ))
}

fn name_clash(call: &Call, entry: &Entry, number: usize, jobs: &mut Jobs) -> Option<String> {
    // Readers that share a lock with a writer, and lines that only lock, have no history to mix.
    let name = call.name().filter(|name| !name.contains(UNKNOWN) && call.writes_record())?;
    let place = call.value("path").map(String::from).or_else(|| call.store());
    let user = entry.user.clone().filter(|_| place.is_none());
    let command = call.command();
    let (first, its) = jobs.entry((user, place, name.into())).or_insert((number, command.clone()));
    (*its != command).then(|| {
        format!(
            "line {first} runs another command as \"{name}\", so a success of one \
            would hide a failure of the other: give each a name of its own"
        )
    })
}

fn timing(call: &Call, expression: &str, crons: Zone) -> joblock::Result<Option<String>> {
    let period = call.value("once-per").filter(|period| !period.contains(UNKNOWN));
    let has_ticks = period.is_some() || call.values("schedule").any(|it| it != "none");
    if !has_ticks || call.value("zone").is_some_and(|zone| Zone::named(zone).is_err()) {
        return Ok(None);
    }
    let (zone, now) = (call.zone()?, Timestamp::now());
    let timetable = Timetable::new(&expression.into(), zone.clone())?;
    let once_per = period.map(Period::from);
    let is_the_same_in = |other: &Zone| timetable.is_the_same_in(other, once_per.as_ref(), now);
    // Debian's cron ignores CRON_TZ, and --zone is the way to say so.
    let is_settled =
        call.flags.has("zone") && is_the_same_in(&call::zone_of_daemon(&call.step.variables)?);
    if !is_settled && !is_the_same_in(&crons) {
        let (jobs, crons) = (zone.name(), crons.name());
        return Ok(Some(format!(
            "cron starts this line by the time in {crons}, but the job counts in {jobs}: \
            give it --zone {crons}"
        )));
    }
    // With --retry-failed, the later ticks of a period are there to try again.
    let Some(period) = period.filter(|_| !call.flags.has("retry-failed")) else { return Ok(None) };
    // A period that cannot be read has been reported with the flags.
    let drops = timetable.loses_ticks_to(&period.into(), now);
    Ok(drops.unwrap_or(false).then(|| {
        format!(
            "--once-per '{period}' would skip some of its ticks: write --once-per '{expression}'"
        )
    }))
}

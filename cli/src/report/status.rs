//! `joblock status`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use joblock::host::{self, age, printable};
use joblock::{State, Status};

use super::table::{self, Column, ERROR_LENGTH, Row};
use super::{Survey, count, excerpt, print};
use crate::args;
use crate::exit::Exit;

const COLUMNS: [Column; 10] = [
    Column::new("NAME"),
    Column::new("STATE").styled(),
    Column::new("HOLDER"),
    Column::new("STARTED"),
    Column::new("DURATION"),
    Column::new("LAST SUCCESS"),
    Column::new("FAILING SINCE").optional(),
    Column::new("SKIPPED").optional(),
    Column::new("HOST").optional(),
    Column::new("ERROR").without_dashes(),
];

pub fn status(wanted: &args::Status) -> Exit {
    let survey = Survey::of(&wanted.jobs)?;
    let jobs: Vec<_> =
        survey.rows.iter().filter(|job| !wanted.alerts || wants_attention(job)).collect();
    print(|out| {
        if wanted.json {
            for job in &jobs {
                writeln!(out, "{}", job.to_json())?;
            }
        } else if !(wanted.alerts && jobs.is_empty()) {
            table::write(out, &COLUMNS, &jobs.iter().copied().map(row).collect::<Vec<_>>())?;
            write_pauses(out, &jobs)?;
            for job in jobs.iter().filter(|job| job.held_back > 0) {
                writeln!(out, "{}", printable(&format!("{}: {}", job.name, held_back(job))))?;
            }
            if !jobs.is_empty() {
                writeln!(out, "\nstore: {}", printable(&survey.store))?;
            }
        }
        Ok(())
    })?;
    survey.say_absences();
    survey.say_notices();
    for warning in survey.warnings.iter().chain(&survey.faults) {
        host::warn(warning);
    }
    Ok(survey.conclude())
}

fn wants_attention(job: &Status) -> bool {
    !job.alerts.is_empty() || job.record_is_missing() || job.cannot_start()
}

fn row(job: &Status) -> Row<{ COLUMNS.len() }> {
    let ago = |time| format!("{} ago", age(job.age(time)));
    let error = match &job.error {
        _ if job.record_is_missing() => Some("its record has gone".into()),
        error => error.as_deref().map(|error| excerpt(error, ERROR_LENGTH)),
    };
    let cells = [
        Some(printable(&job.name).into_owned()),
        Some(state(job)),
        holder(job),
        job.started.map(ago),
        job.duration().map(age),
        job.last_success.map(ago),
        job.failing_since.map(ago),
        table::unless_zero(job.skipped),
        job.host.as_deref().map(|host| printable(host).into_owned()),
        error,
    ];
    Row { cells, style: table::style(job.status, wants_attention(job)) }
}

fn state(job: &Status) -> String {
    let state = job.status.as_str();
    let mut words = vec![state];
    words.extend(job.alerts.iter().map(|alert| alert.as_str()).filter(|&alert| alert != state));
    if job.is_paused() {
        words.push("paused");
    }
    words.join(",")
}

fn holder(job: &Status) -> Option<String> {
    if job.status != State::Running {
        return None;
    }
    let pids = if job.holders.is_empty() { job.pid.as_slice() } else { &job.holders };
    let pids = pids.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    Some(match &job.host {
        _ if pids.is_empty() => "unknown".into(),
        Some(host) => format!("{pids}@{}", printable(host)),
        None => pids,
    })
}

/// One line for each pause, which may cover many jobs.
fn write_pauses(out: &mut dyn Write, jobs: &[&Status]) -> io::Result<()> {
    let mut pauses = BTreeMap::<String, Vec<&str>>::new();
    for job in jobs.iter().filter(|job| job.is_paused()) {
        pauses.entry(pause_terms(job)).or_default().push(job.job_name());
    }
    if !pauses.is_empty() {
        writeln!(out)?;
    }
    for (terms, mut names) in pauses {
        names.dedup();
        writeln!(out, "{}", printable(&format!("{}: {terms}", names.join(", "))))?;
    }
    Ok(())
}

/// What a pause has cost a job.
pub fn held_back(job: &Status) -> String {
    format!("a pause refused {}, and none has started since", count(job.held_back, "run"))
}

/// Who paused a job, until when and why.
pub fn pause_terms(job: &Status) -> String {
    let by = job.paused_by.as_deref().unwrap_or("somebody");
    let until = job.paused_until.map_or("it is resumed".into(), host::format_time);
    match &job.pause_reason {
        Some(reason) => format!("paused by {by} until {until} ({reason})"),
        None => format!("paused by {by} until {until}"),
    }
}

//! `joblock status`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use joblock::host::{self, age, printable};
use joblock::{Alert, State, Status, Timestamp};

use super::condition::{doubt, wants_attention, words};
use super::table::{self, Column, ERROR_LENGTH, Row};
use super::{Survey, count, excerpt, print};
use crate::args;
use crate::exit::Exit;

const COLUMNS: [Column; 11] = [
    Column::new("NAME"),
    Column::new("STATE").styled(),
    Column::new("HOLDER").expendable(8),
    Column::new("STARTED").expendable(1),
    Column::new("DURATION").expendable(5),
    Column::new("LAST SUCCESS").expendable(3),
    Column::new("FAILING SINCE").optional().expendable(6),
    Column::new("NEXT").optional().expendable(2),
    Column::new("SKIPPED").optional().expendable(7),
    Column::new("HOST").optional().expendable(4),
    Column::new("DETAIL").without_dashes(),
];

pub fn status(wanted: &args::Status) -> Exit {
    let survey = Survey::of(&wanted.jobs)?.narrowed(&wanted.matching);
    let jobs: Vec<_> =
        survey.rows.iter().filter(|job| !wanted.alerts || wants_attention(job)).collect();
    // They come first, since they may be why a job reads "never".
    for warning in survey.warnings.iter().chain(&survey.faults) {
        host::warn(warning);
    }
    print(|out| {
        if wanted.json {
            for job in &jobs {
                writeln!(out, "{}", job.to_json())?;
            }
        } else if !(wanted.alerts && jobs.is_empty()) {
            write_table(out, &jobs)?;
            write_pauses(out, &jobs)?;
            for job in jobs.iter().filter(|job| job.held_back > 0) {
                table::write_note(out, &printable(&format!("{}: {}", job.name, held_back(job))))?;
            }
            if !jobs.is_empty() {
                writeln!(out, "\nstore: {}", printable(&survey.store))?;
            }
        }
        Ok(())
    })?;
    survey.say_absences();
    survey.say_notices();
    Ok(survey.conclude())
}

fn write_table(out: &mut dyn Write, jobs: &[&Status]) -> io::Result<()> {
    let mut jobs = jobs.to_vec();
    jobs.sort_by_key(|job| !wants_attention(job));
    table::write(out, &COLUMNS, &jobs.into_iter().map(row).collect::<Vec<_>>())
}

fn row(job: &Status) -> Row<{ COLUMNS.len() }> {
    let ago = |time| format!("{} ago", age(job.age(time)));
    let wait =
        |time: Timestamp| format!("in {}", age(time.duration_since(job.now()).unsigned_abs()));
    let words = words(job);
    let cells = [
        Some(printable(&job.name).into_owned()),
        Some(words[0].into()),
        holder(job),
        job.started.map(ago),
        job.duration().map(age),
        job.last_success.map(ago),
        job.failing_since.map(ago),
        job.next_due.map(wait),
        table::unless_zero(job.skipped),
        job.host.as_deref().map(|host| printable(host).into_owned()),
        Some(detail(job, &words[1..])),
    ];
    Row { cells, style: table::style(job.status, wants_attention(job)) }
}

/// What the one word for the job's state leaves out.
fn detail(job: &Status, other_words: &[&str]) -> String {
    let mut parts = Vec::new();
    if !other_words.is_empty() {
        parts.push(format!("also {}", other_words.join(", ")));
    }
    if let Some(tick) = job.missed_since.filter(|_| job.alerts.contains(&Alert::Missed)) {
        parts.push(format!("was due {} ago", age(job.age(tick))));
    }
    parts.extend(doubt(job).or(job.error.as_deref()).map(|text| excerpt(text, ERROR_LENGTH)));
    parts.join("; ")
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
        table::write_note(out, &printable(&format!("{}: {terms}", names.join(", "))))?;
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

//! `joblock history`.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::{self, Write};
use std::time::Duration;

use joblock::host::{self, FEWEST_KEPT_RUNS, Gap, Zone, age, printable};
use joblock::{PastRun, State, Timestamp};
use serde_json::json;

use super::past::{self, Past, median};
use super::table::{self, Column, ERROR_LENGTH, Row};
use super::{Survey, count, excerpt, print};
use crate::args::History;
use crate::exit::Exit;
use crate::output::messages::say;

const COLUMNS: usize = 10;
const LONGEST_BAR: f64 = 20.0;

struct Entry {
    /// Absent if only one job was asked for.
    job: Option<String>,
    event: Event,
}

enum Event {
    Ran(PastRun),
    Missed(Gap),
}

pub fn history(wanted: &History) -> Exit {
    let mut survey = Survey::of_matching(&wanted.jobs)?;
    let since = wanted.since.map(|since| since.at(survey.now())).transpose()?;
    let most = wanted.most.unwrap_or(usize::MAX);
    let is_of_one_job = wanted.jobs.names.len() == 1;

    let (mut entries, mut summary, mut has_any) = (Vec::new(), None, false);
    let unreadable = past::visit(&survey, since, |job| {
        let mut events = events_of(&job);
        has_any |= !events.is_empty();
        events.retain(|event| event.is_since(since) && (event.is_failure() || !wanted.failed));
        let name = (!is_of_one_job).then(|| job.name.to_owned());
        entries
            .extend(events.into_iter().take(most).map(|event| Entry { job: name.clone(), event }));
        if is_of_one_job {
            summary = summary_of_job(&job);
        }
    })?;
    if !is_of_one_job {
        entries.sort_by_key(|entry| Reverse(entry.event.time()));
        entries.truncate(most);
        summary = Some(summary_of_list(&entries));
    }

    if wanted.json {
        print(|out| entries.iter().try_for_each(|entry| writeln!(out, "{}", entry.to_json())))?;
    } else if has_any {
        let zone = Zone::of_process()?;
        print(|out| {
            write_table(out, &entries, &zone)?;
            summary.iter().try_for_each(|summary| table::write_note(out, summary))
        })?;
    }
    survey.unreadable.extend(unreadable);
    say_absences(&survey, has_any);
    Ok(survey.conclude())
}

fn say_absences(survey: &Survey, has_any: bool) {
    if has_any && survey.names().len() == 1 {
        return;
    }
    survey.say_absences();
    if !has_any && survey.absences().is_empty() && survey.unreadable.is_empty() {
        match survey.names() {
            [name] => say(format_args!("no run of \"{name}\" has ended yet")),
            _ => say("no run has ended yet"),
        }
    }
}

/// Newest first. The runs keep their own order, which holds even if a clock has stepped back.
fn events_of(job: &Past) -> Vec<Event> {
    let mut events: Vec<_> = job.ended_runs().cloned().map(Event::Ran).collect();
    for gap in job.gaps() {
        let is_older = |event: &Event| event.time() < Some(gap.first);
        events.insert(events.iter().position(is_older).unwrap_or(events.len()), Event::Missed(gap));
    }
    events
}

impl Event {
    fn time(&self) -> Option<Timestamp> {
        match self {
            Self::Ran(run) => run.started,
            Self::Missed(gap) => Some(gap.first),
        }
    }

    /// Whether any of it was at or after that time.
    fn is_since(&self, time: Option<Timestamp>) -> bool {
        match self {
            Self::Ran(run) => run.finished.max(run.started) >= time,
            Self::Missed(gap) => gap.ended.is_none() || gap.ended > time,
        }
    }

    fn is_failure(&self) -> bool {
        matches!(self, Self::Ran(run) if run.status != State::Complete)
    }

    fn duration(&self) -> Option<Duration> {
        match self {
            Self::Ran(run) => run.duration(),
            Self::Missed(_) => None,
        }
    }
}

impl Entry {
    fn to_json(&self) -> String {
        let object = match &self.event {
            Event::Ran(run) => run.to_json(),
            Event::Missed(gap) => {
                let due = host::format_time(gap.first);
                json!({"status": "missed", "due": due, "ticks": gap.ticks, "paused": gap.paused})
                    .to_string()
            }
        };
        match &self.job {
            Some(name) => {
                let name = json!(name).to_string();
                format!("{{\"name\":{},{}", host::printable_json(&name), &object[1..])
            }
            None => object,
        }
    }
}

fn write_table(out: &mut dyn Write, entries: &[Entry], zone: &Zone) -> io::Result<()> {
    let started = format!("STARTED ({})", printable(zone.name()));
    let columns = [
        Column::new("JOB").optional(),
        Column::new("RUN").expendable(3),
        Column::new("SLOT").optional().expendable(4),
        Column::new("STATE").styled(),
        Column::new(&started),
        Column::new("DURATION").expendable(1),
        Column::new("").optional().styled().without_dashes().expendable(6),
        Column::new("SKIPPED").optional().expendable(5),
        Column::new("HOST").expendable(2),
        Column::new("ERROR").without_dashes(),
    ];
    let longest = entries.iter().filter_map(|entry| entry.event.duration()).max();
    let rows = entries.iter().map(|entry| row(entry, longest.unwrap_or_default(), zone));
    table::write(out, &columns, &rows.collect::<Vec<_>>())
}

fn row(entry: &Entry, longest: Duration, zone: &Zone) -> Row<COLUMNS> {
    let job = entry.job.as_deref().map(|name| printable(name).into_owned());
    let time = entry.event.time().map(|time| zone.rules().to_datetime(time));
    let time = time.map(|time| time.strftime("%Y-%m-%d %H:%M:%S").to_string());
    match &entry.event {
        Event::Ran(run) => Row {
            cells: [
                job,
                run.run.map(|number| number.to_string()),
                run.slot.map(|slot| slot.to_string()),
                Some(run.status.as_str().into()),
                time,
                run.duration().map(age),
                run.duration().map(|duration| bar(duration, longest)),
                table::unless_zero(run.skipped),
                run.host.as_deref().map(|host| printable(host).into_owned()),
                run.error.as_deref().map(|error| excerpt(error, ERROR_LENGTH)),
            ],
            style: table::style(run.status, run.status != State::Complete),
        },
        Event::Missed(gap) => {
            let (state, what) = (Some("missed".into()), Some(describe(gap)));
            Row {
                cells: [job, None, None, state, time, None, None, None, None, what],
                style: table::style(State::Never, !gap.paused),
            }
        }
    }
}

fn describe(gap: &Gap) -> String {
    let ticks = count(gap.ticks.into(), "tick");
    let more = if gap.is_longer() { " or more" } else { "" };
    let cause = if gap.paused { ", during a pause" } else { "" };
    format!("{ticks}{more} had no run{cause}")
}

fn bar(duration: Duration, longest: Duration) -> String {
    let share = if longest.is_zero() { 0.0 } else { duration.div_duration_f64(longest) };
    "▇".repeat((share * LONGEST_BAR).round().max(1.0) as usize)
}

/// Of older runs only the failures may be kept, and they would skew it.
fn summary_of_job(job: &Past) -> Option<String> {
    let runs: Vec<_> = job.ended_runs().take(FEWEST_KEPT_RUNS).collect();
    if runs.is_empty() {
        return None;
    }
    let successes = runs.iter().filter(|run| run.status == State::Complete).count();
    let percent = (100.0 * successes as f64 / runs.len() as f64).round();
    let mut summary =
        format!("{successes} of {} succeeded ({percent}%)", count(runs.len() as u64, "run"));
    let times: Vec<_> = runs.iter().filter_map(|run| run.duration()).collect();
    if let Some((median, &longest)) = median(&times).zip(times.iter().max()) {
        summary += &format!("; median {}, longest {}", age(median), age(longest));
    }
    Some(summary)
}

fn summary_of_list(entries: &[Entry]) -> String {
    let (mut jobs, mut runs, mut failures, mut ticks, mut more) = (HashSet::new(), 0, 0, 0, "");
    for Entry { job, event } in entries {
        jobs.insert(job);
        failures += u64::from(event.is_failure());
        match event {
            Event::Ran(_) => runs += 1,
            Event::Missed(gap) => {
                ticks += u64::from(gap.ticks);
                more = if gap.is_longer() { " or more" } else { more };
            }
        }
    }
    let (runs, jobs) = (count(runs, "run"), count(jobs.len() as u64, "job"));
    format!("{runs} of {jobs}: {failures} failed or crashed, {}{more} missed", count(ticks, "tick"))
}

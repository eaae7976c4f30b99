//! `joblock metrics`: Prometheus's text format.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, IsTerminal, Write};

use joblock::host::printable;
use joblock::{Alert, State, Status, Timestamp};

use super::{Survey, file, print};
use crate::args::Metrics;
use crate::exit::Exit;

struct Family {
    name: &'static str,
    help: &'static str,
    value: fn(&Status) -> Option<f64>,
}

const FAMILIES: [Family; 10] = [
    Family {
        name: "joblock_running",
        help: "1 while the job's lock is held.",
        value: |job| Some((job.status == State::Running).into()),
    },
    Family {
        name: "joblock_start_timestamp_seconds",
        help: "When the present or last run started.",
        value: |job| job.started.map(unix_time),
    },
    Family {
        name: "joblock_last_success_timestamp_seconds",
        help: "When the last complete run finished.",
        value: |job| job.last_success.map(unix_time),
    },
    Family {
        name: "joblock_last_duration_seconds",
        help: "How long the last run took. Absent during a run and after a crash.",
        value: |job| job.finished.and(job.duration()).map(|duration| duration.as_secs_f64()),
    },
    Family {
        name: "joblock_failures",
        help: "Failed or crashed runs since the last success.",
        value: |job| Some(job.failures_in_a_row() as f64),
    },
    Family {
        name: "joblock_runs_total",
        help: "Runs started.",
        value: |job| job.run.map(|run| run as f64),
    },
    Family {
        name: "joblock_skipped_total",
        help: "Runs refused because the lock was held.",
        value: |job| Some(job.skipped as f64),
    },
    Family {
        name: "joblock_paused",
        help: "1 while the job is paused.",
        value: |job| Some(job.is_paused().into()),
    },
    Family {
        name: "joblock_next_due_timestamp_seconds",
        help: "When the job's schedule next has it start.",
        value: |job| job.next_due.map(unix_time),
    },
    Family {
        name: "joblock_missed_ticks",
        help: "Ticks of its schedule that were missed since the last start, up to 100.",
        value: |job| job.next_due.map(|_| job.gap().map_or(0, |gap| gap.ticks).into()),
    },
];

pub fn metrics(wanted: &Metrics) -> Exit {
    let survey = Survey::of(&wanted.jobs)?;
    // The last value of a repeated key counts.
    let labels: BTreeMap<_, _> = wanted.labels.iter().cloned().collect();
    let labels: Vec<_> = labels.iter().map(|(key, value)| label(key, value)).collect();
    let write = |out: &mut dyn Write| write(out, &survey, &labels);
    match &wanted.output {
        Some(path) => file::replace(path, write)?,
        None => print(write)?,
    }
    // This runs every minute, and cron mails what it prints.
    if io::stderr().is_terminal() {
        survey.say_absences();
    }
    Ok(survey.conclude())
}

/// `common` are the labels that every series gets.
fn write(out: &mut dyn Write, survey: &Survey, common: &[String]) -> io::Result<()> {
    let jobs = labelled(&survey.rows);
    let rest: String = common.iter().map(|label| format!(",{label}")).collect();
    for Family { name, help, value } in FAMILIES {
        introduce(out, name, help)?;
        for (job_label, job) in &jobs {
            if let Some(value) = value(job) {
                writeln!(out, "{name}{{{job_label}{rest}}} {value}")?;
            }
        }
    }

    introduce(out, "joblock_alert", "1 while the job has this alert.")?;
    for (job_label, job) in &jobs {
        for alert in Alert::ALL {
            let value = u8::from(job.alerts.contains(&alert));
            let alert_label = label("alert", alert.as_str());
            writeln!(out, "joblock_alert{{{job_label},{alert_label}{rest}}} {value}")?;
        }
    }

    let is_unchecked =
        |job: &&Status| job.record_is_missing() || job.cannot_start() || job.blind_spot().is_some();
    let of_store = survey.faults.len() + usize::from(!survey.store_exists);
    let unreadable =
        survey.unreadable.len() + survey.rows.iter().filter(is_unchecked).count() + of_store;
    let labels =
        if common.is_empty() { String::new() } else { format!("{{{}}}", common.join(",")) };
    introduce(out, "joblock_unreadable_records", "Records that cannot be read or written.")?;
    writeln!(out, "joblock_unreadable_records{labels} {unreadable}")
}

fn introduce(out: &mut dyn Write, name: &str, help: &str) -> io::Result<()> {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")
}

/// One repeated series spoils a whole scrape, so a second file with the same name in it (a copy, or
/// a job's own `--path`) goes by its path.
fn labelled(jobs: &[Status]) -> Vec<(String, &Status)> {
    let (mut seen, mut used) = (HashSet::new(), HashSet::new());
    let mut labelled = Vec::new();
    for job in jobs {
        if !seen.insert((&job.name, &job.path)) {
            continue;
        }
        let choices = [label("name", &job.name), label("name", &job.path)];
        if let Some(label) = choices.into_iter().find(|label| !used.contains(label)) {
            used.insert(label.clone());
            labelled.push((label, job));
        }
    }
    labelled
}

fn label(key: &str, value: &str) -> String {
    format!("{key}=\"{}\"", printable(value).replace('\\', r"\\").replace('"', "\\\""))
}

fn unix_time(time: Timestamp) -> f64 {
    time.as_millisecond() as f64 / 1e3
}

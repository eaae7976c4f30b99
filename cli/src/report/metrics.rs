//! `joblock metrics`: Prometheus's text format.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use joblock::host::printable;
use joblock::{Alert, State, Status, Timestamp};

use super::{Survey, print};
use crate::Exit;
use crate::args::Metrics;

struct Family {
    name: &'static str,
    help: &'static str,
    value: fn(&Status) -> Option<f64>,
}

const FAMILIES: [Family; 6] = [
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
];

pub fn metrics(metrics: &Metrics) -> Exit {
    let survey = Survey::take(&metrics.jobs)?;
    match &metrics.output {
        Some(path) => replace(path, &survey)
            .map_err(|cause| format!("cannot write {}: {cause}", path.display()))?,
        None => print(|out| write(out, &survey))?,
    }
    Ok(survey.conclude())
}

fn write(out: &mut dyn Write, survey: &Survey) -> io::Result<()> {
    let jobs = labelled(&survey.jobs);
    for Family { name, help, value } in FAMILIES {
        introduce(out, name, help)?;
        for (label, value) in jobs.iter().filter_map(|(label, job)| Some((label, value(job)?))) {
            writeln!(out, "{name}{{name=\"{label}\"}} {value}")?;
        }
    }
    introduce(out, "joblock_alert", "1 while the job has this alert.")?;
    for (label, job) in &jobs {
        for alert in Alert::ALL {
            let value = u8::from(job.alerts.contains(&alert));
            writeln!(
                out,
                "joblock_alert{{name=\"{label}\",alert=\"{}\"}} {value}",
                alert.as_str()
            )?;
        }
    }
    introduce(out, "joblock_unreadable_records", "Records that could not be read.")?;
    writeln!(out, "joblock_unreadable_records {}", survey.unreadable.len())
}

fn introduce(out: &mut dyn Write, name: &str, help: &str) -> io::Result<()> {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")
}

/// One repeated series spoils a whole scrape, so a second file with the same name in it (a copy, or
/// a job's own `--path`) goes by its path.
fn labelled(jobs: &[Status]) -> Vec<(String, &Status)> {
    let (mut seen, mut used) = (HashSet::new(), HashSet::new());
    let escape = |text: &String| printable(text).replace('\\', r"\\").replace('"', "\\\"");
    let mut label = |job: &Status| {
        [&job.name, &job.path].into_iter().map(escape).find(|label| used.insert(label.clone()))
    };
    let distinct = jobs.iter().filter(|job| seen.insert((&job.name, &job.path)));
    distinct.filter_map(|job| Some((label(job)?, job))).collect()
}

fn unix_time(time: Timestamp) -> f64 {
    time.as_millisecond() as f64 / 1e3
}

/// Writes beside the file, under a name that the collector ignores, and renames over it.
fn replace(path: &Path, survey: &Survey) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let directory = std::path::absolute(path)?.with_file_name("");
    let file = tempfile::Builder::new().prefix(".joblock-").tempfile_in(directory)?;
    // The collector runs as a user of its own.
    #[cfg(unix)]
    file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    let mut out = BufWriter::new(file);
    write(&mut out, survey)?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?.persist(path)?;
    Ok(())
}

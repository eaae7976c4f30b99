//! `joblock check`: a Nagios plugin.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use joblock::host::age;
use joblock::{Alert, State, Status};

use super::{Survey, excerpt, print};
use crate::args::Check;

/// Monitoring systems cut long output short, and the performance data must survive that.
const MOST_ON_FIRST_LINE: usize = 5;
const ERROR_LENGTH: usize = 120;

/// From best to worst, which is not the order of their exit codes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Ok,
    Warning,
    Unknown,
    Critical,
}

pub fn check(check: Check) -> i32 {
    let check = &Arc::new(check);
    let survey = match survey_in_time(Arc::clone(check)) {
        Ok(survey) => survey,
        Err(reason) => return unknown(&reason),
    };
    let mut problems: Vec<_> = survey.jobs.iter().filter_map(|job| problem(job, check)).collect();
    problems.extend(survey.unreadable.iter().map(|error| (Level::Unknown, 0, error.to_string())));
    problems.sort_by_key(|&(level, failures, _)| Reverse((level, failures)));

    let level = problems.first().map_or(Level::Ok, |&(level, ..)| level);
    let texts: Vec<&str> = problems.iter().map(|(.., text)| text.as_str()).collect();
    let (worst, others) = texts.split_at(texts.len().min(MOST_ON_FIRST_LINE));
    let summary = match (worst, others.len()) {
        ([], _) => format!("no alerts in {}", count(survey.jobs.len() as u64, "job")),
        (_, 0) => worst.join(", "),
        (_, more) => format!("{}, and {more} more", worst.join(", ")),
    };
    conclude(level, &summary, &performance_data(&survey.jobs), others)
}

/// A look at a hung server or mount cannot be interrupted, so its thread is left behind.
fn survey_in_time(check: Arc<Check>) -> Result<Survey, String> {
    let limit = check.timeout.filter(|limit| !limit.is_zero()).unwrap_or(Duration::MAX);
    let (sender, answer) = mpsc::channel();
    thread::Builder::new()
        .spawn(move || sender.send(Survey::take(&check.jobs).map_err(|error| error.to_string())))
        .map_err(|cause| format!("cannot start a thread: {cause}"))?;
    match answer.recv_timeout(limit) {
        Ok(survey) => survey,
        Err(RecvTimeoutError::Timeout) => {
            Err(format!("the store gave no answer in {}", age(limit)))
        }
        Err(RecvTimeoutError::Disconnected) => Err("reading the store ended in a panic".into()),
    }
}

/// Reports that the check itself went wrong.
pub fn unknown(reason: &str) -> i32 {
    conclude(Level::Unknown, reason, "", &[])
}

fn conclude(level: Level, summary: &str, performance_data: &str, details: &[&str]) -> i32 {
    let (word, code) = match level {
        Level::Ok => ("OK", 0),
        Level::Warning => ("WARNING", 1),
        Level::Critical => ("CRITICAL", 2),
        Level::Unknown => ("UNKNOWN", 3),
    };
    // A bar on any line would start performance data, and the format has no escape for it.
    let plain = |text: &str| joblock::host::printable(text).replace('|', "¦");
    let _ = print(|out| {
        writeln!(out, "JOBLOCK {word} - {}{performance_data}", plain(summary))?;
        details.iter().try_for_each(|detail| writeln!(out, "{}", plain(detail)))
    });
    code
}

/// How bad it is, how often the job has failed, and what to say.
fn problem(job: &Status, check: &Check) -> Option<(Level, u64, String)> {
    if job.status == State::Never && !check.jobs.names.is_empty() {
        return Some((Level::Unknown, 0, format!("{} never ran", job.name)));
    }
    let failures = job.failures_in_a_row();
    let forgiven = |alert: &Alert| {
        matches!(alert, Alert::Failed | Alert::Crashed) && failures.max(1) < check.failures
    };
    let level = if job.alerts.iter().all(forgiven) { Level::Warning } else { Level::Critical };
    let alerts: Vec<_> = job.alerts.iter().map(|&alert| describe(job, alert)).collect();
    (!alerts.is_empty())
        .then(|| (level, failures, format!("{} {}", job.name, alerts.join(" and "))))
}

fn describe(job: &Status, alert: Alert) -> String {
    let detail = match alert {
        Alert::Failed => job.error.as_deref().map(|error| excerpt(error, ERROR_LENGTH)),
        Alert::Crashed => job.started.map(|time| format!("started {} ago", age(job.age(time)))),
        Alert::Stalled => job.duration().map(|duration| format!("running for {}", age(duration))),
        Alert::Overdue => {
            job.last_success.map(|time| format!("last success {} ago", age(job.age(time))))
        }
    };
    let repeated = alert == Alert::Failed && job.failures > 1;
    let times = if repeated { format!(" {}", count(job.failures, "time")) } else { String::new() };
    format!(
        "{}{times}{}",
        alert.as_str(),
        detail.map(|detail| format!(" ({detail})")).unwrap_or_default()
    )
}

fn performance_data(jobs: &[Status]) -> String {
    let running = jobs.iter().filter(|job| job.status == State::Running).count();
    let alerts = Alert::ALL.map(|alert| {
        format!(
            "{}={}",
            alert.as_str(),
            jobs.iter().filter(|job| job.alerts.contains(&alert)).count()
        )
    });
    format!(" | jobs={} running={running} {}", jobs.len(), alerts.join(" "))
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

//! `joblock check`: a Nagios plugin.

use std::cmp::Reverse;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use joblock::host::{age, printable};
use joblock::{Alert, State, Status};

use super::{Survey, count, excerpt, print};
use crate::args::{Check, Jobs};
use crate::output::messages::say;

/// Monitoring systems cut long output short, and the performance data must survive that.
const MOST_ON_FIRST_LINE: usize = 5;
const NAME_LENGTH: usize = 120;
const ERROR_LENGTH: usize = 120;

/// From best to worst, which is not the order of their exit codes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Ok,
    Warning,
    Unknown,
    Critical,
}

struct Problem {
    level: Level,
    failures: u64,
    text: String,
}

impl Problem {
    fn unknown(text: String) -> Self {
        Self { level: Level::Unknown, failures: 0, text }
    }
}

/// A job, with the status of each of its slots.
struct Job<'a> {
    name: &'a str,
    slots: &'a [&'a Status],
}

pub fn check(wanted: Check) -> i32 {
    let (survey, absences) = match survey_in_time(wanted.jobs, wanted.timeout) {
        Ok(answer) => answer,
        Err(reason) => return unknown(&reason),
    };
    for absence in &absences {
        say(absence);
    }
    survey.say_notices();
    if !survey.store_exists || (survey.rows.is_empty() && survey.unreadable.is_empty()) {
        return unknown(&absences.concat());
    }

    let mut rows: Vec<_> = survey.rows.iter().collect();
    let jobs = Job::all_among(&mut rows);
    let mut problems: Vec<_> = jobs.iter().filter_map(|job| job.problem(wanted.failures)).collect();
    for name in survey.unknown_names() {
        problems.push(Problem::unknown(format!("{name} never ran")));
    }
    for error in &survey.unreadable {
        problems.push(Problem::unknown(error.to_string()));
    }
    problems.extend(survey.faults.iter().cloned().map(Problem::unknown));
    problems.sort_by_key(|problem| Reverse((problem.level, problem.failures)));

    let level = problems.first().map_or(Level::Ok, |worst| worst.level);
    let texts: Vec<_> = problems.iter().map(|problem| problem.text.as_str()).collect();
    let (worst, others) = texts.split_at(texts.len().min(MOST_ON_FIRST_LINE));
    let summary = match (worst, others.len()) {
        ([], _) => format!("no alerts in {}", count(jobs.len() as u64, "job")),
        (_, 0) => worst.join(", "),
        (_, more) => format!("{}, and {more} more", worst.join(", ")),
    };
    let store = format!("store: {}", survey.store);
    conclude(level, &summary, &performance_data(&jobs), &[others, &[&store]].concat())
}

/// Reports that the check itself went wrong.
pub fn unknown(reason: &str) -> i32 {
    conclude(Level::Unknown, reason, "", &[])
}

/// The survey and its absences. A look at a hung server or mount cannot be interrupted, so its
/// thread is left behind.
fn survey_in_time(jobs: Jobs, limit: Option<Duration>) -> Result<(Survey, Vec<String>), String> {
    let look = move || {
        let mut survey = Survey::of(&jobs).map_err(|error| error.to_string())?;
        survey.leave_out_own_wrappers();
        let absences = survey.absences();
        Ok((survey, absences))
    };
    let Some(limit) = limit.filter(|limit| !limit.is_zero()) else { return look() };
    let (sender, answer) = mpsc::channel();
    thread::Builder::new()
        .spawn(move || drop(sender.send(look())))
        .map_err(|cause| format!("cannot start a thread: {cause}"))?;
    match answer.recv_timeout(limit) {
        Ok(answer) => answer,
        Err(RecvTimeoutError::Timeout) => {
            Err(format!("the store gave no answer in {}", age(limit)))
        }
        Err(RecvTimeoutError::Disconnected) => Err("reading the store ended in a panic".into()),
    }
}

fn conclude(level: Level, summary: &str, performance_data: &str, details: &[&str]) -> i32 {
    let (word, code) = match level {
        Level::Ok => ("OK", 0),
        Level::Warning => ("WARNING", 1),
        Level::Critical => ("CRITICAL", 2),
        Level::Unknown => ("UNKNOWN", 3),
    };
    // A bar on any line would start performance data, and the format has no escape for it.
    let plain = |text: &str| printable(text).replace('|', "¦");
    let _ = print(|out| {
        writeln!(out, "JOBLOCK {word} - {}{performance_data}", plain(summary))?;
        for detail in details {
            writeln!(out, "{}", plain(detail))?;
        }
        Ok(())
    });
    code
}

impl<'a> Job<'a> {
    fn all_among(rows: &'a mut [&'a Status]) -> Vec<Self> {
        rows.sort_by_key(|row| row.job_name());
        let jobs = rows.chunk_by(|one, next| one.job_name() == next.job_name());
        jobs.map(|slots| Self { name: &slots[0].name, slots }).collect()
    }

    fn any_slot(&self, test: impl Fn(&Status) -> bool) -> bool {
        self.slots.iter().any(|slot| test(slot))
    }

    /// The slot that has most to say about an alert, if the job has it.
    fn slot_with(&self, alert: Alert) -> Option<&Status> {
        let slots = self.slots.iter().copied().filter(|slot| slot.alerts.contains(&alert));
        match alert {
            Alert::Failed => slots.max_by_key(|slot| (slot.failures > 0, slot.finished)),
            Alert::Overdue => slots.max_by_key(|slot| slot.last_success),
            _ => slots.min_by_key(|slot| slot.started),
        }
    }

    /// Fewer than `critical_failures` in a row are only a warning.
    fn problem(&self, critical_failures: u64) -> Option<Problem> {
        let (mut level, mut failures, mut facts) = (Level::Ok, 0, Vec::new());
        for alert in Alert::ALL {
            let Some(slot) = self.slot_with(alert) else { continue };
            failures = failures.max(slot.failures_in_a_row());
            let is_forgiven = matches!(alert, Alert::Failed | Alert::Crashed)
                && failures.max(1) < critical_failures;
            level = level.max(if is_forgiven { Level::Warning } else { Level::Critical });
            facts.push(describe(slot, alert));
        }
        if self.any_slot(Status::record_is_missing) {
            level = level.max(Level::Unknown);
            facts.push("is running but its record has gone".into());
        }
        if self.any_slot(Status::cannot_start) {
            level = level.max(Level::Unknown);
            facts.push("cannot start, since its pause or period cannot be read".into());
        }
        if let Some(trouble) = self.slots.iter().find_map(|slot| slot.blind_spot()) {
            level = level.max(Level::Unknown);
            facts.push(format!("cannot be checked ({trouble})"));
        }
        if facts.is_empty() {
            return None;
        }
        if self.any_slot(Status::is_paused) {
            facts.push("is paused".into());
        }
        let text = format!("{} {}", excerpt(self.name, NAME_LENGTH), facts.join(" and "));
        Some(Problem { level, failures, text })
    }
}

fn describe(slot: &Status, alert: Alert) -> String {
    let mut text = alert.as_str().to_owned();
    if alert == Alert::Failed && slot.failures > 1 {
        text += &format!(" {} times", slot.failures);
    }
    let ago = |time| format!("{} ago", age(slot.age(time)));
    let detail = match alert {
        Alert::Failed => slot.error.as_deref().map(|error| excerpt(error, ERROR_LENGTH)),
        Alert::Crashed => slot.started.map(|time| format!("started {}", ago(time))),
        Alert::Stalled => slot.duration().map(|duration| format!("running for {}", age(duration))),
        Alert::Overdue => slot.last_success.map(|time| format!("last success {}", ago(time))),
        Alert::Missed => slot.missed_since.map(|time| format!("due {}", ago(time))),
        _ => None,
    };
    if let Some(detail) = detail {
        text += &format!(" ({detail})");
    }
    text
}

fn performance_data(jobs: &[Job]) -> String {
    let is_running = |job: &&Job| job.any_slot(|slot| slot.status == State::Running);
    let running = jobs.iter().filter(is_running).count();
    let mut data = format!(" | jobs={} running={running}", jobs.len());
    for alert in Alert::ALL {
        let jobs = jobs.iter().filter(|job| job.slot_with(alert).is_some()).count();
        data += &format!(" {}={jobs}", alert.as_str());
    }
    data
}

//! What to say of one alert to somebody who has just been woken by it.

use joblock::host::{Change, Entry, Notice, Watcher, Zone, age, format_time, gist, printable};
use joblock::{Alert, State, Status, Timestamp};

use crate::report::excerpt;

const NAME_LENGTH: usize = 120;
/// With four bytes to a character, this still fits a line of mail.
const ERROR_LENGTH: usize = 240;

/// How much of a job's error is told.
#[derive(Clone, Copy)]
pub enum Errors {
    Whole,
    /// The exit code, the signal or the exception's class.
    Gist,
}

impl Errors {
    /// `None` if that would only say again that the job failed.
    fn shown(self, error: &str) -> Option<&str> {
        match self {
            Self::Whole => Some(error),
            Self::Gist => Some(gist(error)).filter(|gist| !["failed", "crashed"].contains(gist)),
        }
    }
}

/// Writes commands that can be pasted into a shell.
pub struct Commands {
    /// The flags that find the store, each after a space.
    place: String,
}

impl Commands {
    /// A database's URL is of no use without its password, so it is left to the reader's shell.
    pub fn for_jobs_of(watcher: &Watcher) -> Self {
        let is_given = |flag| watcher.place_options().iter().any(|(name, _)| *name == flag);
        let is_named = is_given("store") || std::env::var_os("JOBLOCK_STORE").is_some();
        let place = match watcher.place() {
            file if is_given("path") => format!(" --path {}", quoted(&file)),
            directory if is_named && !directory.contains("://") => {
                format!(" --store {}", quoted(&directory))
            }
            _ => String::new(),
        };
        Self { place }
    }

    pub fn of_store(&self, command: &str) -> String {
        format!("joblock {command}{}", self.place)
    }

    fn of_job(&self, command: &str, name: &str) -> String {
        match name.starts_with('-') {
            true => format!("joblock {command}{} -- {}", self.place, quoted(name)),
            false => format!("joblock {command} {}{}", quoted(name), self.place),
        }
    }
}

/// What has happened, and then a line each for the error and for the command to run next.
pub fn of(notice: &Notice, commands: &Commands, errors: Errors) -> String {
    let Notice { name, change, entry, status, .. } = notice;
    let Some(alert) = entry.alert else { return of_trouble(notice, commands) };
    let shown = format!("\"{}\"", excerpt(name, NAME_LENGTH));
    let Some(status) = status.filter(|it| it.status != State::Never || it.is_expected()) else {
        return format!("{shown} has been forgotten, which ends its alert: {}.", alert.as_str());
    };
    let (fact, error) = match change {
        Change::Cleared => return format!("{shown} {}.", recovery(alert, status)),
        Change::Passed => (what_passed(alert, entry, status), &entry.error),
        Change::Raised | Change::Reminder => (what_is_wrong(alert, entry, status), &status.error),
    };
    let mut text = match change {
        Change::Reminder => format!("Reminder: {shown} {fact}."),
        _ => format!("{shown} {fact}."),
    };
    if status.is_paused() {
        text += " It is paused.";
    }
    let has_error = alert == Alert::Failed || (alert == Alert::Crashed && status.failures > 0);
    if has_error && let Some(error) = error.as_deref().and_then(|error| errors.shown(error)) {
        text += &format!("\n  Error: {}", excerpt(error, ERROR_LENGTH));
    }
    let command = |command| commands.of_job(command, name);
    let advice = match (alert, change) {
        (Alert::Stalled, Change::Raised | Change::Reminder) => {
            format!("see what it is doing, or end it with: {}", command("stop"))
        }
        (Alert::Missed, Change::Raised | Change::Reminder) => format!(
            "look at its crontab line and at cron's log, and at: {}\n  If it is retired: {}",
            command("history"),
            command("forget")
        ),
        _ => command("history"),
    };
    format!("{text}\n  Next: {advice}")
}

fn of_trouble(notice: &Notice, commands: &Commands) -> String {
    let trouble = excerpt(notice.entry.error.as_deref().unwrap_or_default(), ERROR_LENGTH);
    match notice.change {
        Change::Cleared | Change::Passed => format!("This is no longer so: {trouble}."),
        _ => format!(
            "Not everything can be checked: {trouble}.\n  Next: {}",
            commands.of_store("check")
        ),
    }
}

fn what_is_wrong(alert: Alert, entry: &Entry, status: &Status) -> String {
    let (on_host, since) = (on(status.host.as_deref()), when(entry.since, status));
    match (alert, status.failures_in_a_row()) {
        (Alert::Failed, ..=1) => format!("failed{on_host}, in the run that started {since}"),
        (Alert::Crashed, ..=1) if status.status == State::Crashed => format!(
            "crashed{on_host}: the run that started {since} was killed, or its host went down"
        ),
        (Alert::Crashed, ..=1) => format!("crashed, in the run that started {since}"),
        (Alert::Failed | Alert::Crashed, count) => {
            format!(
                "has {} {count} times in a row, first {since} and last{on_host}",
                alert.as_str()
            )
        }
        (Alert::Stalled, _) => {
            let pid = status.pid.map(|pid| format!(" as pid {pid}")).unwrap_or_default();
            format!("is stalled: it started{on_host}{pid} {since}, and still has the lock")
        }
        (Alert::Overdue, _) => {
            let limit = age(status.overdue_after.unwrap_or_default());
            match entry.since {
                Some(_) => {
                    format!("is overdue: it should succeed every {limit}, and last did {since}")
                }
                None => format!("is overdue: it should succeed every {limit}, and never has"),
            }
        }
        _ => {
            let schedule = excerpt(&status.schedule.join("; "), NAME_LENGTH);
            let last = match status.started {
                Some(_) => format!("It last started{on_host} {}", when(status.started, status)),
                None => "It has never run".into(),
            };
            format!(
                "missed its run {since}, and has not started since. Its schedule is {schedule}. {last}"
            )
        }
    }
}

fn what_passed(alert: Alert, entry: &Entry, status: &Status) -> String {
    let (on_host, since) = (on(entry.host.as_deref()), when(entry.since, status));
    let what = match (alert, entry.count.unwrap_or(1)) {
        (Alert::Failed | Alert::Crashed, 1) => format!("{}{on_host} {since}", alert.as_str()),
        (Alert::Failed | Alert::Crashed, count) => {
            format!("{} {count} times, first {since} and last{on_host}", alert.as_str())
        }
        (Alert::Missed, 1) => format!("missed its run {since}"),
        (Alert::Missed, count) => format!("missed at least {count} runs, the first {since}"),
        _ => format!("was {} for a while", alert.as_str()),
    };
    format!("{what}. Since then it {}", recovery(alert, status))
}

fn recovery(alert: Alert, status: &Status) -> String {
    match alert {
        Alert::Failed | Alert::Crashed if status.last_success.is_some() => {
            format!("has recovered: it succeeded {}", when(status.last_success, status))
        }
        Alert::Failed | Alert::Crashed => "has recovered".into(),
        Alert::Missed if status.started.is_some() && !status.past_gaps().is_empty() => {
            format!(
                "has started again,{} {}",
                on(status.host.as_deref()),
                when(status.started, status)
            )
        }
        _ => format!("is no longer {}", alert.as_str()),
    }
}

/// ` on web1`.
fn on(host: Option<&str>) -> String {
    format!(" on {}", excerpt(host.unwrap_or("an unknown host"), NAME_LENGTH))
}

/// `at 2026-10-26 02:30 CET (3h ago)`, in this host's zone.
fn when(time: Option<Timestamp>, status: &Status) -> String {
    let Some(time) = time else { return "at an unknown time".into() };
    let shown = match Zone::of_process() {
        Ok(zone) => {
            time.to_zoned_datetime(zone.rules().clone()).strftime("%F %H:%M %Z").to_string()
        }
        Err(_) => format_time(time),
    };
    format!("at {shown} ({} ago)", age(status.age(time)))
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.,:/@+=".contains(c);
    match word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", printable(word).replace('\'', r"'\''")),
    }
}

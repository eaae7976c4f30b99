//! One pass's message: sentences for a person, and changes for a program.

use std::collections::BTreeMap;

use joblock::host::{self, Change, Notice, Watcher, printable};
use joblock::{Alert, Status};
use serde_json::Value;

use super::sentence::{self, Commands, Errors};

/// More than this are only counted, since nobody reads ten thousand.
const MOST_SENTENCES: usize = 20;
const LONGEST_NAME_IN_SUBJECT: usize = 60;
/// What stands for an alert when the trouble is that something cannot be checked.
const UNREADABLE: &str = "unreadable";

pub struct Message<'a> {
    /// One line of plain ASCII, so that it is safe in a header.
    pub subject: String,
    pub text: String,
    changes: Vec<JsonChange<'a>>,
    errors: Errors,
}

struct JsonChange<'a> {
    name: String,
    alert: &'static str,
    change: &'static str,
    status: Option<&'a Status>,
}

impl<'a> Message<'a> {
    pub fn of_news(notices: &[Notice<'a>], watcher: &Watcher, errors: Errors) -> Self {
        let (place, commands) = (watcher.place(), Commands::for_jobs_of(watcher));
        let (spelled_out, rest) = notices.split_at(notices.len().min(MOST_SENTENCES));
        let mut text = String::new();
        if !rest.is_empty() {
            text +=
                &format!("In all, {}. These are the first {MOST_SENTENCES}.\n\n", tally(notices));
        }
        for notice in spelled_out {
            text += &sentence::of(notice, &commands, errors);
            text += "\n\n";
        }
        if !rest.is_empty() {
            let command = commands.of_store("status --alerts");
            text += &format!("And {} more.\n  Next: {command}\n\n", rest.len());
        }
        text += &format!("Seen from {} in {}.\n", host::host_name(), printable(&place));
        Self { subject: subject(notices), text, changes: changes(notices, &place), errors }
    }

    /// That the store cannot be used, or with no `error`, that it can be again.
    pub fn of_outage(place: &str, error: Option<&joblock::Error>) -> Self {
        let (host, shown) = (host::host_name(), printable(place));
        let (subject, change, text) = match error {
            Some(error) => (
                "the store cannot be used",
                "raised",
                format!(
                    "The store cannot be used from {host}, so its jobs may not be running, \
                     and their alerts cannot be told.\n  Error: {error}\n  \
                     Next, on {host}: joblock check\n"
                ),
            ),
            None => (
                "the store can be used again",
                "cleared",
                format!("The store {shown} can be used again from {host}.\n"),
            ),
        };
        let change = JsonChange { name: place.into(), alert: UNREADABLE, change, status: None };
        Self { subject: subject.into(), text, changes: vec![change], errors: Errors::Gist }
    }

    /// It is put together as text, since a tree of values for a large store would take 100 MB.
    pub fn to_json(&self) -> String {
        let mut json = format!(r#"{{"text":{},"changes":["#, Value::from(for_chat(&self.text)));
        for (index, JsonChange { name, alert, change, status }) in self.changes.iter().enumerate() {
            let (comma, name) = (if index > 0 { "," } else { "" }, Value::from(name.as_str()));
            let status = match (status, self.errors) {
                (None, _) => "null".into(),
                (Some(status), Errors::Whole) => status.to_json(),
                (Some(status), Errors::Gist) => status.with_gist_of_error().to_json(),
            };
            json += &format!(
                r#"{comma}{{"name":{name},"alert":"{alert}","change":"{change}","status":{status}}}"#
            );
        }
        json + "]}\n"
    }
}

/// What ended comes before what began, so that a program which applies them in order is up to date.
fn changes<'a>(notices: &[Notice<'a>], place: &str) -> Vec<JsonChange<'a>> {
    let mut changes = Vec::new();
    for wanted in [Change::Cleared, Change::Passed, Change::Raised, Change::Reminder] {
        let words: &[_] = match wanted {
            Change::Cleared => &["cleared"],
            Change::Passed => &["raised", "cleared"],
            Change::Raised => &["raised"],
            Change::Reminder => &["reminder"],
        };
        for notice in notices.iter().filter(|notice| notice.change == wanted) {
            let name = if notice.name.is_empty() { place } else { &notice.name };
            let (alert, status) = (word_for(notice), notice.status);
            changes.extend(words.iter().map(|change| JsonChange {
                name: name.into(),
                alert,
                change,
                status,
            }));
        }
    }
    changes
}

fn subject(notices: &[Notice]) -> String {
    let is_plain = |name: &str| {
        let is_ascii = name.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
        // A mail reader would decode what follows "=?".
        is_ascii && (1..=LONGEST_NAME_IN_SUBJECT).contains(&name.len()) && !name.contains("=?")
    };
    match notices {
        [only] if is_plain(&only.name) => format!("{} {}", only.name, headline(only)),
        _ => tally(notices),
    }
}

fn headline(notice: &Notice) -> String {
    let alert = word_for(notice);
    match notice.change {
        Change::Raised => alert.into(),
        Change::Reminder => format!("{alert} (reminder)"),
        Change::Passed => format!("{alert} and recovered"),
        Change::Cleared => "recovered".into(),
    }
}

/// `2 failed, 1 missed, 4 recovered`.
fn tally(notices: &[Notice]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for notice in notices {
        *counts.entry((notice.change, headline(notice))).or_default() += 1;
    }
    let counts: Vec<_> =
        counts.iter().map(|((_, what), count)| format!("{count} {what}")).collect();
    counts.join(", ")
}

fn word_for(notice: &Notice) -> &'static str {
    notice.entry.alert.map_or(UNREADABLE, Alert::as_str)
}

/// Slack makes links and mentions of what is in angle brackets. Mattermost wakes people for a word
/// that starts with `@`, unless a zero-width space breaks it. `job@host` stays fit to be pasted.
fn for_chat(text: &str) -> String {
    let (mut escaped, mut previous) = (String::new(), ' ');
    for character in text.chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '@' if !previous.is_alphanumeric() => escaped += "@\u{200b}",
            _ => escaped.push(character),
        }
        previous = character;
    }
    escaped
}

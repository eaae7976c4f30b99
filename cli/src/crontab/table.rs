//! A crontab's lines, read as cron reads them.

use std::fmt::Display;

use joblock::host::{self, Account, Timetable, Zone};

use super::source::{self, Source};
use super::variables::Variables;
use crate::args::CrontabSource;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// Debian's cron stops at 1,000 bytes, and others go further.
const LONGEST_LINE: usize = 10_000;
const BLANKS: [char; 2] = [' ', '\t'];
const KNOWN_TO_BUSYBOX: [&str; 2] = ["MAILTO", "SHELL"];

pub struct Table {
    pub source: Source,
    pub lines: Vec<Line>,
    /// What an editor has left that cron would trip over, with its line's number. It is not in `lines`.
    pub blemishes: Vec<(usize, &'static str)>,
    settings: Vec<(String, String)>,
}

pub struct Line {
    pub number: usize,
    /// Without its line ending.
    pub bytes: Vec<u8>,
    /// `None` for a blank line, a comment or a variable. An error says why cron could not read it.
    pub entry: Result<Option<Entry>, String>,
}

/// A line that starts a command.
pub struct Entry {
    pub when: When,
    /// From the user column.
    pub user: Option<String>,
    /// Where in the line the command starts.
    pub start: usize,
    /// As it is written, up to the first unescaped `%`.
    pub written: String,
    /// As the shell gets it.
    pub command: String,
    /// From that `%` on. Cron makes it the command's input.
    pub input: String,
    /// How many variable lines are above it.
    pub settings: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum When {
    Ticks(String),
    Reboot,
    /// As in `0 0 31 2 *`, which is a way to switch a line off.
    Never,
}

impl Table {
    pub fn read(wanted: &CrontabSource) -> Result<Self, String> {
        let (source, bytes) = source::read(wanted)?;
        let mut table = Self { source, lines: vec![], blemishes: vec![], settings: vec![] };
        if bytes.starts_with(BYTE_ORDER_MARK) {
            table.blemishes.push((1, "cron cannot read a byte order mark: save it without one"));
        }
        let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
        let mut first_crlf = None;
        for (number, whole) in (1..).zip(bytes.split_inclusive(|&byte| byte == b'\n')) {
            let line = whole.strip_suffix(b"\n").unwrap_or(whole);
            if line.len() == whole.len() {
                table.blemishes.push((number, "cron needs a newline after the last line: add one"));
            }
            if line.ends_with(b"\r") {
                first_crlf.get_or_insert(number);
            }
            let bytes = line.strip_suffix(b"\r").unwrap_or(line).to_vec();
            let entry = table.read_line(&String::from_utf8_lossy(&bytes));
            table.lines.push(Line { number, bytes, entry });
        }
        let crlf = "cron takes the CR of a CRLF for part of the line: save it with LF line endings";
        table.blemishes.extend(first_crlf.map(|number| (number, crlf)));
        Ok(table)
    }

    /// The lines that start a command, by their numbers.
    pub fn entries(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.lines
            .iter()
            .filter_map(|line| Some((line.number, line.entry.as_ref().ok()?.as_ref()?)))
    }

    pub fn settings(&self) -> &[(String, String)] {
        &self.settings
    }

    /// What cron gives the entry's shell.
    pub fn variables_of(&self, entry: &Entry) -> Variables<'_> {
        self.variables_after(entry.settings, entry.user.as_deref())
    }

    pub fn variables_after(&self, settings: usize, user: Option<&str>) -> Variables<'_> {
        Variables::new(&self.settings, settings, account_of(user))
    }

    /// A message about one line, in the form that editors can jump to.
    pub fn about(&self, number: usize, message: impl Display) -> String {
        let message = host::mask_passwords(&format!("{}:{number}: {message}", self.source.label));
        host::printable(&message).to_string()
    }

    fn read_line(&mut self, line: &str) -> Result<Option<Entry>, String> {
        if line.contains('\r') {
            return Err("it has a CR in it: save the file with LF line endings".into());
        }
        let text = line.trim_start_matches(BLANKS);
        if text.is_empty() || text.starts_with('#') {
            return Ok(None);
        }
        if let Some((name, value)) = setting_in(text) {
            if !self.source.is_for_busybox || KNOWN_TO_BUSYBOX.contains(&name) {
                self.settings.push((name.into(), value.into()));
            }
            return Ok(None);
        }

        if text.len() > LONGEST_LINE {
            return Err("it is too long: move its command into a script".into());
        }
        // To cronie, a first "-" means that the line is not to be logged.
        let mut rest = text.strip_prefix('-').unwrap_or(text);
        let count = if rest.starts_with('@') { 1 } else { 5 };
        let when = when_of((0..count).map(|_| take_field(&mut rest)).collect())?;
        let user = self.source.is_system.then(|| take_field(&mut rest).to_owned());
        if rest.is_empty() {
            let after = if user.is_some() { "a user and a command" } else { "a command" };
            return Err(format!("the schedule needs {after} after it"));
        }
        let (command, length) =
            if self.source.is_for_busybox { (rest.into(), rest.len()) } else { command_in(rest) };
        let (written, input) = (rest[..length].into(), rest[length..].into());
        let (start, settings) = (line.len() - rest.len(), self.settings.len());
        Ok(Some(Entry { when, user, start, written, command, input, settings }))
    }
}

/// Whose line it is, if this host has that user.
pub fn account_of(user: Option<&str>) -> Option<Account> {
    user.map_or_else(|| Account::of(host::own_uid()), Account::named)
}

/// Cron allows blanks round the `=`, takes away one pair of quotes, and expands nothing.
fn setting_in(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.split_once('=')?;
    let (name, value) = (name.trim_matches(BLANKS), value.trim_matches(BLANKS));
    let is_name = !name.is_empty() && (!name.contains(BLANKS) || unquoted(name) != name);
    is_name.then(|| (unquoted(name), unquoted(value)))
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

fn take_field<'a>(rest: &mut &'a str) -> &'a str {
    let (field, after) = rest.split_once(BLANKS).unwrap_or((rest, ""));
    *rest = after.trim_start_matches(BLANKS);
    field
}

fn when_of(mut fields: Vec<&str>) -> Result<When, String> {
    let is_valid =
        |text: &str| Zone::named("UTC").and_then(|zone| Timetable::new(&text.into(), zone)).is_ok();
    let expression = fields.join(" ");
    if expression == "@reboot" {
        return Ok(When::Reboot);
    }
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@*,-/ ".contains(c);
    if expression.chars().all(is_plain) {
        if is_valid(&expression) {
            return Ok(When::Ticks(expression));
        }
        let is_day = |day: &str| day.parse().is_ok_and(|day: u8| (30..=31).contains(&day));
        if fields.get(2).is_some_and(|days| days.split([',', '-']).all(is_day)) {
            fields[2] = "1";
            if is_valid(&fields.join(" ")) {
                return Ok(When::Never);
            }
        }
    }
    // The fields are not shown, since one of them may be part of a command, and a secret.
    Err("it does not start with a schedule that joblock can read: \
        write five fields, like 30 2 * * MON-FRI, or a word like @daily"
        .into())
}

/// The command as Debian's cron passes it on, and how much of `text` it takes up.
fn command_in(text: &str) -> (String, usize) {
    let mut command = String::new();
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        match letter {
            '%' => return (command, at),
            '\\' => match letters.next() {
                Some((_, escaped @ ('%' | '\\'))) => command.push(escaped),
                Some((_, other)) => command.extend(['\\', other]),
                None => command.push('\\'),
            },
            _ => command.push(letter),
        }
    }
    (command, text.len())
}

//! What makes a line unsafe to put under `joblock run`, or to run with `pipefail`.

use std::path::Path;

use super::launchers::SHELLS;
use super::source::is_really;
use super::steps::Step;
use super::table::{Entry, When};
use crate::shell::syntax::{Kind, Token};

const MOST_BYTES: usize = 998;
/// Each means something else to bash than to dash.
const BASHISMS: [&str; 11] =
    ["RANDOM", "SECONDS", "HOSTNAME", "UID", "$0", "$'", "[[", " == ", "<(", "echo -e", "source "];
pub const BARE_PERCENT: &str = "cron ends the command at the first %: write \\%";
const IN_THE_BACKGROUND: &str = "it puts work in the background, where the lock would not cover it: \
    take out the &";
const KEEPS_ALIVE: &str = "it looks for processes, and could find joblock's own: to keep a daemon \
    alive, write joblock run NAME -q --healthy-after 1m -- DAEMON";

/// Why the line must stay as it is, if it must.
pub fn of_line(
    entry: &Entry,
    tokens: &[Token],
    steps: &[Step],
    shell: &str,
) -> Option<&'static str> {
    let has =
        |kind, text: &str| tokens.iter().any(|it| it.kind == kind && it.text.starts_with(text));
    let is_waited_for = steps.last().is_some_and(|step| step.program() == "wait");
    let hazard = if !SHELLS.iter().any(|name| Path::new(shell).ends_with(name)) {
        "its SHELL may quote in another way than sh: wrap it by hand"
    } else if entry.when == When::Never {
        "its day never comes"
    } else if entry.command.starts_with('-') {
        "its command starts with a flag for cron: put joblock run after that by hand"
    } else if steps.is_empty() {
        "it starts no program"
    } else if is_percent_a_mistake(entry) {
        BARE_PERCENT
    } else if has(Kind::Redirection, "&>") && is_dash(shell) {
        "to this shell, &> puts the command in the background: write >FILE 2>&1"
    } else if tokens.iter().any(|token| token.text == "&") && !is_waited_for {
        IN_THE_BACKGROUND
    } else if steps.iter().any(looks_for_processes) {
        KEEPS_ALIVE
    } else if steps.iter().any(ends_the_host) {
        "it shuts the host down, so each run would read as a crash"
    } else {
        return None;
    };
    Some(hazard)
}

pub fn of_converted(command: &str) -> Option<&'static str> {
    (command.len() > MOST_BYTES).then_some("it would be too long for cron: move it into a script")
}

/// As in `date +%F` or `/a%20b`, where nobody meant the rest of the line as input.
fn is_percent_a_mistake(entry: &Entry) -> bool {
    let last_word = entry.command.rsplit([' ', '\t']).next().unwrap_or_default();
    !entry.input.is_empty() && (last_word.starts_with('+') || last_word.contains("://"))
}

fn is_dash(shell: &str) -> bool {
    is_really(shell.as_ref(), "dash")
}

fn looks_for_processes(step: &Step) -> bool {
    match step.program() {
        "pgrep" | "pidof" | "run-one-constantly" | "keep-one-running" => true,
        "pkill" => step.has_letter('f') || step.has_letter('u'),
        "ps" => step.after == "|",
        _ => false,
    }
}

fn ends_the_host(step: &Step) -> bool {
    let is_ending = |word: &str| ["halt", "poweroff", "reboot", "shutdown"].contains(&word);
    is_ending(step.program())
        || (step.program() == "systemctl" && step.words.iter().any(|word| is_ending(word)))
}

/// Why `-c`, which adds `pipefail` and may need bash for it, would change what the line does.
pub fn of_pipefail(entry: &Entry, steps: &[Step], shell: &str) -> Option<String> {
    let own = || steps.iter().filter(|step| !step.is_nested);
    let (reads, writes) = (|step: &Step| step.before == "|", |step: &Step| step.after == "|");
    if !own().any(writes) {
        return None;
    }
    let fails_a_good_pipe = |step: &&Step| match step.program() {
        // It stops reading, and so its writer dies of SIGPIPE.
        "head" => reads(step),
        "grep" | "egrep" | "zgrep" if step.has_letter('q') || step.has_letter('m') => reads(step),
        // Its exit code is an answer.
        "grep" | "egrep" | "zgrep" => writes(step) && !step.has_letter('v'),
        "cmp" | "diff" | "yes" => writes(step),
        _ => false,
    };
    if let Some(step) = own().find(fails_a_good_pipe) {
        return Some(format!("{} can fail a pipe that has worked", step.program()));
    }
    let bashism = BASHISMS.iter().find(|text| entry.command.contains(**text) && is_dash(shell))?;
    Some(format!("bash would read {} in another way", bashism.trim()))
}

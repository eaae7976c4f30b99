//! The programs that a shell line would start, as far as reading it can tell.

use std::path::PathBuf;

use super::launchers::{self, Launched, SWITCHING_USER};
use super::variables::{Variables, assignment};
use crate::shell::syntax::{self, Kind, Token};

const KEYWORDS: [&str; 12] =
    ["!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"];
/// A variable can name a launcher that is given that same variable.
const MOST_LAUNCHERS: usize = 12;
/// So a line's work is bounded, though each of its steps has a copy of its variables.
const MOST_STEPS: usize = 500;

/// One program. `nice backup` is two steps.
#[derive(Clone)]
pub struct Step<'a> {
    pub words: Vec<String>,
    pub variables: Variables<'a>,
    pub directory: PathBuf,
    /// The operators on either side of its command, such as `&&`. Empty at the line's ends.
    pub before: String,
    pub after: String,
    pub is_launcher: bool,
    /// Whether it is under `sudo`, or the like.
    pub has_switched_user: bool,
    /// Whether it is in a line that is given to another shell.
    pub is_nested: bool,
    launchers: usize,
}

impl Step<'_> {
    pub fn program(&self) -> &str {
        launchers::program_of(&self.words)
    }

    /// Whether it has a flag with this letter, as `-vq` has `q`.
    pub fn has_letter(&self, letter: char) -> bool {
        let mut flags = self.words.iter().filter_map(|word| word.strip_prefix('-'));
        flags.any(|letters| !letters.starts_with('-') && letters.contains(letter))
    }
}

/// The error says what a shell would not accept.
pub fn steps_of<'a>(line: &str, variables: Variables<'a>) -> Result<Vec<Step<'a>>, &'static str> {
    let start = Step {
        words: Vec::new(),
        directory: variables.get("HOME").unwrap_or("/").into(),
        variables,
        before: String::new(),
        after: String::new(),
        is_launcher: false,
        has_switched_user: false,
        is_nested: false,
        launchers: 0,
    };
    let mut steps = Vec::new();
    add_line(&syntax::tokens(line)?, start, &mut steps);
    Ok(steps)
}

/// `shell` is the state of the shell that runs the line.
fn add_line<'a>(tokens: &[Token], mut shell: Step<'a>, steps: &mut Vec<Step<'a>>) {
    shell.before.clear();
    for command in tokens.split_inclusive(|token| token.kind == Kind::Separator) {
        let separator = command.last().filter(|token| token.kind == Kind::Separator);
        shell.after = separator.map_or("", |token| token.text).into();
        let written = words_in(command).skip_while(|word| KEYWORDS.contains(word));
        let words: Vec<_> = written.flat_map(|word| shell.variables.expand(word)).collect();

        add_command(&words, shell.clone(), steps);
        match &words[..] {
            [cd, .., directory] if cd == "cd" => shell.directory.push(directory),
            _ if words.iter().all(|word| word == "export" || assignment(word).is_some()) => {
                words.iter().for_each(|word| shell.variables.set(word));
            }
            _ => {}
        }
        shell.before = shell.after.clone();
        if steps.len() > MOST_STEPS {
            break;
        }
    }
}

fn add_command<'a>(words: &[String], mut step: Step<'a>, steps: &mut Vec<Step<'a>>) {
    let assignments = words.iter().take_while(|word| assignment(word).is_some()).count();
    let (assignments, words) = words.split_at(assignments);
    if words.is_empty() || step.launchers > MOST_LAUNCHERS {
        return;
    }
    assignments.iter().for_each(|word| step.variables.set(word));
    let launched = launchers::launched_by(words);
    step.words = words.to_vec();
    step.is_launcher = launched.is_some();
    steps.push(step.clone());

    step.launchers += 1;
    step.has_switched_user |= SWITCHING_USER.contains(&step.program());
    match launched {
        Some(Launched::Words(words)) => add_command(words, step, steps),
        Some(Launched::ShellLine(line)) => {
            step.is_nested = true;
            add_line(&syntax::tokens(line).unwrap_or_default(), step, steps);
        }
        Some(Launched::Code) | None => {}
    }
}

/// Leaves out the redirections, with their targets.
fn words_in<'t>(command: &[Token<'t>]) -> impl Iterator<Item = &'t str> {
    let is_target = |at: usize| at > 0 && command[at - 1].kind == Kind::Redirection;
    let words = command.iter().enumerate().filter(|(_, token)| token.kind == Kind::Word);
    words.filter(move |(at, _)| !is_target(*at)).map(|(_, token)| token.text)
}

//! The tests at the start of a line, as in `test -x FILE && WORK`.
//!
//! When one says no, the line exits 1. That is no failure if it asks for the day of the month, or for
//! a program that this host does without. It is one if the backup's disk has gone.

use super::source::find_program;
use super::steps::Step;
use crate::shell::syntax::{Kind, Token, end_of};

const TESTS_OF_A_FILE: [&str; 6] = ["-d", "-e", "-f", "-r", "-w", "-x"];

/// The line with `|| exit 0` after the tests whose no is no failure, if it has any. A test that
/// follows some work may be its proof, and stays.
pub fn quietened(line: &str, tokens: &[Token], steps: &[Step]) -> Option<String> {
    let mut steps = steps.iter().filter(|step| !step.is_launcher);
    let (needs, rest) = split_after(tokens, |command| {
        let Some(step) = steps.next() else { return false };
        command[0].text == "cd" || (is_test(command) && finds_what_it_asks_for(step))
    });
    let (guard, work) = split_after(rest, is_test);
    let count = |word| guard.iter().filter(|token| token.text == word).count();
    if count("[[") != count("]]") || !is_one_chain(work) {
        return None;
    }
    let (first, and) = (guard.first()?, guard.last()?);
    let (start, end) = (end_of(first, line) - first.text.len(), end_of(and, line));
    let (before, tests, after) = (&line[..start], &line[start..end - and.text.len()], &line[end..]);
    if needs.is_empty() {
        return Some(format!("{tests}|| exit 0;{after}"));
    }
    Some(format!("{before}{{ {tests}|| exit 0; }} &&{after}"))
}

fn is_test(command: &[Token]) -> bool {
    let is_lookup = matches!(command, [a, b, ..] if (a.text, b.text) == ("command", "-v"));
    is_lookup || ["[", "[[", "test", "which"].contains(&command[0].text)
}

/// Whether this test only asks for files or a program, and they are there now.
fn finds_what_it_asks_for(test: &Step) -> bool {
    let path = test.variables.get("PATH").unwrap_or_default();
    let is_there = |question: &[&str]| match question {
        [flag, file] => TESTS_OF_A_FILE.contains(flag) && test.directory.join(file).exists(),
        _ => false,
    };
    let words: Vec<_> = test.words.iter().map(String::as_str).collect();
    match &words[..] {
        ["test", questions @ ..] | ["[", questions @ .., "]"] | ["[[", questions @ .., "]]"] => {
            questions.split(|word| *word == "-a").all(is_there)
        }
        // The step of `command -v` is the program alone.
        ["which", program] | [program] => find_program(program, path.as_ref()).is_some(),
        _ => false,
    }
}

/// Splits off the first commands, for as long as each is of this kind and has `&&` after it.
fn split_after<'a, 't>(
    tokens: &'a [Token<'t>],
    mut is_of_kind: impl FnMut(&[Token]) -> bool,
) -> (&'a [Token<'t>], &'a [Token<'t>]) {
    let goes_on = |command: &[Token]| command.last().is_some_and(|token| token.text == "&&");
    let commands = tokens.split_inclusive(|token| token.kind == Kind::Separator);
    let first = commands.take_while(|command| is_of_kind(command) && goes_on(command));
    tokens.split_at(first.map(<[Token]>::len).sum())
}

/// Whether a failure before these tokens skips them all: nothing follows an outer `||` or `;`.
fn is_one_chain(tokens: &[Token]) -> bool {
    let mut depth = 0;
    let mut starts_command = true;
    for (at, token) in tokens.iter().enumerate() {
        let is_last = tokens[at + 1..].iter().all(|token| token.kind == Kind::Comment);
        match token.text {
            "(" => depth += 1,
            ")" => depth -= 1,
            "case" if starts_command => return false,
            "{" | "if" | "for" | "while" | "until" if starts_command => depth += 1,
            "}" | "fi" | "done" if starts_command => depth -= 1,
            "||" | ";" | "&" if depth == 0 && !is_last => return false,
            _ => {}
        }
        let is_keyword = ["{", "!", "if", "then", "else", "do"].contains(&token.text);
        starts_command = token.kind == Kind::Separator || (starts_command && is_keyword);
    }
    depth == 0 && !tokens.is_empty()
}

//! Writing a line's command as the last arguments of a `joblock run`.

use super::steps::Step;
use super::table::Entry;
use super::variables::{assignment, quoted};
use crate::shell::syntax::{Kind, Token};

/// The shell has no program for these, or one that differs from its own.
const OF_THE_SHELL: &str = "! . : [ [[ { alias builtin case cd command echo eval exec exit export \
    false for function hash if kill printf pwd read set source test time trap true type ulimit \
    umask unset until wait while";

/// `-- COMMAND` or `-c 'LINE'`, and what followed the command. `tokens` are of the line as it is
/// written. `through` names a shell to call in place of `-c`.
pub fn arguments(entry: &Entry, tokens: &[Token], steps: &[Step], through: Option<&str>) -> String {
    // Crons differ on `\\`, so the shell may not see the words that we see.
    let is_certain = !entry.written.contains(r"\\");
    if is_certain && entry.input.is_empty() && is_one_program(tokens, &steps[0]) {
        return format!("-- {}", entry.written);
    }

    let last = tokens.iter().rfind(|token| token.kind != Kind::Comment).filter(|_| is_certain);
    let end = last.map_or(entry.written.len(), |token| end_of(token, &entry.written));
    let (line, comment) = entry.written.split_at(end);
    let line = with_quiet_guard(line, tokens).unwrap_or(line.into());
    let is_plain = line.contains('\'') && !line.contains(['"', '$', '`', '\\', '!']);
    let line = if is_plain { format!("\"{line}\"") } else { quoted(&line) };
    let shell = through.map(|shell| format!("-- {} ", word_for(shell))).unwrap_or_default();
    let gap = if comment.trim().is_empty() && !entry.input.is_empty() { "" } else { comment };
    format!("{shell}-c {line}{gap}{}", entry.input)
}

/// One word that means `text`, to cron and then to the shell.
pub fn word_for(text: &str) -> String {
    let is_plain =
        text.chars().all(|letter| letter.is_alphanumeric() || "/._-@+:".contains(letter));
    if is_plain { text.into() } else { quoted(text).replace('%', r"'\%'") }
}

/// Whether the shell does no more than start a program, with words that do not depend on the time.
fn is_one_program(tokens: &[Token], first: &Step) -> bool {
    let is_plain = |token: &Token| match token.kind {
        Kind::Word => !token.text.contains(['`', '*', '?']) && !token.text.contains("$("),
        Kind::Comment => true,
        Kind::Redirection | Kind::Separator => false,
    };
    let may_be_a_function = first.variables.get("BASH_ENV").is_some()
        || first.variables.get("SHELL").is_some_and(|shell| shell.ends_with("zsh"));
    let is_of_the_shell = OF_THE_SHELL.split(' ').any(|word| word == first.words[0]);
    let program = tokens[0].text;
    let is_program =
        assignment(program).is_none() && !OF_THE_SHELL.split(' ').any(|it| it == program);
    tokens.iter().all(is_plain) && is_program && !is_of_the_shell && !may_be_a_function
}

/// When the tests in `test -x FILE && WORK` say no, the line exits 1 though nothing has failed, and
/// that would be an alert at every tick. A test that follows some work may be its proof, and stays.
fn with_quiet_guard(line: &str, tokens: &[Token]) -> Option<String> {
    let (moves, rest) = split_after(tokens, |command| command[0].text == "cd");
    let (guard, work) = split_after(rest, |command| {
        let is_lookup = matches!(command, [a, b, ..] if (a.text, b.text) == ("command", "-v"));
        is_lookup || ["[", "[[", "test", "which"].contains(&command[0].text)
    });
    let count = |word| guard.iter().filter(|token| token.text == word).count();
    if count("[[") != count("]]") || !is_one_chain(work) {
        return None;
    }
    let (first, and) = (guard.first()?, guard.last()?);
    let (start, end) = (end_of(first, line) - first.text.len(), end_of(and, line));
    let (before, tests, after) = (&line[..start], &line[start..end - and.text.len()], &line[end..]);
    if moves.is_empty() {
        return Some(format!("{tests}|| exit 0;{after}"));
    }
    Some(format!("{before}{{ {tests}|| exit 0; }} &&{after}"))
}

/// Splits off the first commands, for as long as each is of this kind and has `&&` after it.
fn split_after<'a, 't>(
    tokens: &'a [Token<'t>],
    is_of_kind: impl Fn(&[Token]) -> bool,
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

/// Where a token ends, in the line that it was taken from.
fn end_of(token: &Token, line: &str) -> usize {
    token.text.as_ptr().addr() - line.as_ptr().addr() + token.text.len()
}

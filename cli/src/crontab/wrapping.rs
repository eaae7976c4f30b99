//! Writing a line's command as the last arguments of a `joblock run`.

use super::guard;
use super::steps::Step;
use super::table::Entry;
use super::variables::{assignment, quoted};
use crate::shell::syntax::{Kind, Token, end_of};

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
    let line = guard::quietened(line, tokens, steps).unwrap_or(line.into());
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

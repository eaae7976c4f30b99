//! Reading the command line, and giving the cure for the usual mistakes in it.

use std::ffi::OsString;
use std::io::Write;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches};
use joblock::host;

use crate::args::{Cli, Command};
use crate::exit::OWN_ERROR;
use crate::{report, run_flags, shell};

/// In a flag of this length, two wrong letters are still a slip.
const LONG_FLAG: usize = 10;
const USE_A_SHELL: &str = "to run a shell line, write: joblock run NAME -c 'LINE'";
const USE_FLOCK: &str = "to keep flock's flags, write: joblock flock [FLAGS] FILE COMMAND";

/// The command that was asked for. Otherwise help or a mistake has been printed, and this is the
/// code to exit with.
pub fn parse(arguments: &[OsString]) -> Result<Command, i32> {
    match read(arguments) {
        Ok(Command::Run(mut run)) => {
            if run.per_host {
                run.name = host::on_host(&run.name, host::host_name());
            }
            if let Some(line) = &run.line {
                run.command = shell::command_for(line);
            }
            Ok(Command::Run(run))
        }
        Ok(command) => Ok(command),
        Err(help) if !help.use_stderr() => {
            let _ = help.print();
            Err(0)
        }
        Err(mistake) => Err(refuse(mistake, arguments.get(1).and_then(|word| word.to_str()))),
    }
}

fn read(arguments: &[OsString]) -> Result<Command, clap::Error> {
    let invalid = |problem: String| clap::Error::raw(ErrorKind::ValueValidation, problem);
    let whole = run_flags::with_defaults(arguments).map_err(invalid)?;
    let matches = Cli::command().try_get_matches_from(&whole).map_err(|mistake| {
        if mistake.use_stderr() && Cli::command().try_get_matches_from(arguments).is_ok() {
            let text = mistake.to_string();
            return invalid(format!(
                "{}: {}",
                run_flags::VARIABLE,
                text.trim_start_matches("error: ")
            ));
        }
        mistake
    })?;
    if let Some(("run", run)) = matches.subcommand() {
        warn_of_idle_flags(run);
    }
    Ok(Cli::from_arg_matches(&matches)?.command)
}

/// What these arguments would ask for, or else the kind of mistake and its cure, on one line.
#[cfg(unix)]
pub fn try_out(arguments: &[String]) -> Result<Command, (ErrorKind, String)> {
    let words = ["joblock"].into_iter().chain(arguments.iter().map(String::as_str));
    let matches = Cli::command().try_get_matches_from(words);
    match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => Ok(cli.command),
        Err(mistake) => {
            let kind = mistake.kind();
            let message = explain(mistake, arguments.first().map(String::as_str));
            let is_about_it =
                |line: &&str| !line.starts_with("Usage:") && !line.starts_with("For more");
            let lines = message.lines().take_while(is_about_it).map(str::trim);
            let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
            Err((kind, lines.join("; ").replace(":;", ":")))
        }
    }
}

/// The cure, if a program was not found because only a shell could have understood the words.
pub fn shell_line_tip(command: &[OsString]) -> Option<String> {
    let program = command.first()?.to_string_lossy();
    let is_shell_syntax = |c: char| c.is_whitespace() || "|&;<>$`=".contains(c);
    let is_shell_word = ["-c", "cd", "exec", "export", "source", "."].contains(&&*program);
    // `"/opt/my app/run" --now` is a mistyped path, and a shell would not help.
    let is_line =
        program.contains(is_shell_syntax) && (command.len() == 1 || program.contains('='));
    (is_line || is_shell_word).then(|| USE_A_SHELL.into())
}

/// Not an error, since `--kill-after` also times the end of a job that is stopped or signalled.
fn warn_of_idle_flags(run: &ArgMatches) {
    let is_given = |flag| run.value_source(flag) == Some(ValueSource::CommandLine);
    if is_given("kill_after") && !is_given("time_limit") {
        host::warn_if_terminal(
            "--kill-after is only the time between TERM and KILL: \
            to end a job that runs too long, add --time-limit",
        );
    }
}

/// Explains the mistake, and returns the exit code.
fn refuse(mistake: clap::Error, subcommand: Option<&str>) -> i32 {
    let message = explain(mistake, subcommand);
    let _ = writeln!(std::io::stderr(), "joblock: {message}");
    match subcommand {
        Some("check") => report::unknown(message.lines().next().unwrap_or_default()),
        #[cfg(unix)]
        Some("flock") => crate::exit::FLOCK_USAGE,
        _ => OWN_ERROR,
    }
}

fn explain(mut mistake: clap::Error, subcommand: Option<&str>) -> String {
    let mut cure = None;
    if mistake.kind() == ErrorKind::UnknownArgument {
        drop_idle_tips(&mut mistake, subcommand);
    }
    if matches!(subcommand, Some("run" | "flock")) && mistake.kind() == ErrorKind::UnknownArgument {
        // Clap's tip is to put the word after `--`, where it would be taken for the program.
        mistake.remove(ContextKind::Suggested);
        if let Some(ContextValue::String(word)) = mistake.get(ContextKind::InvalidArg) {
            cure =
                if subcommand == Some("run") { cure_for_run(word) } else { cure_for_flock(word) };
        }
    }
    let message = host::mask_passwords(&cure.unwrap_or_else(|| mistake.to_string()));
    let lines: Vec<_> =
        message.trim_start_matches("error: ").lines().map(host::printable).collect();
    lines.join("\n")
}

/// Clap finds a "similar" flag for almost any word: `--at` for `--max-time`.
fn drop_idle_tips(mistake: &mut clap::Error, subcommand: Option<&str>) {
    let text_of = |kind| mistake.get(kind).map(ToString::to_string).unwrap_or_default();
    let (typed, tip) = (text_of(ContextKind::InvalidArg), text_of(ContextKind::SuggestedArg));
    if typed.starts_with("--") {
        // Its other tip is to pass the flag as a job's name.
        mistake.remove(ContextKind::Suggested);
    }
    if !tip.is_empty() && !is_a_slip(&typed, &tip) && !is_short_for_one_flag(&typed, subcommand) {
        mistake.remove(ContextKind::SuggestedArg);
        // It has the tip's flag in it.
        mistake.remove(ContextKind::Usage);
    }
}

fn is_a_slip(typed: &str, flag: &str) -> bool {
    let most_edits = if flag.len() >= LONG_FLAG { 2 } else { 1 };
    strsim::damerau_levenshtein(typed, flag) <= most_edits
}

fn is_short_for_one_flag(typed: &str, subcommand: Option<&str>) -> bool {
    let mut cli = Cli::command();
    cli.build();
    let Some(command) = subcommand.and_then(|name| cli.find_subcommand(name)) else { return false };
    let flags = command.get_arguments().filter_map(clap::Arg::get_long);
    flags.filter(|flag| flag.starts_with(typed.trim_start_matches('-'))).count() == 1
}

fn cure_for_flock(word: &str) -> Option<String> {
    matches!(word, "-c" | "--command")
        .then(|| format!("{word} goes after the file: joblock flock [FLAGS] FILE {word} 'LINE'"))
}

/// What to type in place of a word that `run` does not know.
fn cure_for_run(word: &str) -> Option<String> {
    let advice = match word {
        "--timeout" => {
            "use --wait to wait for the lock, or --time-limit to end a job that runs too long"
                .into()
        }
        "-n" | "--nb" | "--nonblock" | "--nonblocking" => {
            format!("leave it out, since run waits only if it is given --wait\n{USE_FLOCK}")
        }
        "-x" | "-e" | "--exclusive" => {
            format!("leave it out, since the lock is exclusive already\n{USE_FLOCK}")
        }
        "-s" => format!("use --shared\n{USE_FLOCK}"),
        "-o" | "--close" | "--conflict-exit-code" => USE_FLOCK.into(),
        _ if word.starts_with('-') => return None,
        _ if word.contains(char::is_whitespace) => {
            return Some(format!("the command goes after \"--\", and {USE_A_SHELL}"));
        }
        // Such a URL is a secret as a whole.
        _ if word.starts_with("http://") || word.starts_with("https://") => {
            return Some("unexpected URL: put --ping before it".into());
        }
        _ if word.contains("://") => {
            return Some(format!("unexpected \"{word}\": put --store before it"));
        }
        _ => {
            return Some(format!(
                "unexpected \"{word}\": the command goes after \"--\", as in: \
                joblock run NAME [OPTIONS] -- {word} ...\n\n\
                Usage: joblock run [OPTIONS] <NAME> -- <COMMAND>..."
            ));
        }
    };
    Some(format!("there is no {word}: {advice}"))
}

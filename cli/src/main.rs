//! The `joblock` command.

// Rust's own start-up would change what the job inherits: it ignores SIGPIPE, and opens /dev/null
// on a closed standard stream.
#![cfg_attr(all(unix, not(test)), no_main)]

mod args;
mod duration;
mod job;
mod report;
mod run;
#[cfg(all(unix, not(test), target_env = "gnu", target_feature = "crt-static"))]
mod static_glibc;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;

use clap::Parser;
use joblock::{Attempt, host};

use crate::args::{Cli, Command, Forget};

/// The exit code for joblock's own errors, usage included.
const OWN_ERROR: i32 = 125;

/// An exit code, or the message of one of joblock's own errors.
type Exit = Result<i32, Box<dyn std::error::Error>>;

#[cfg(all(unix, not(test)))]
#[unsafe(no_mangle)]
extern "C" fn main(count: libc::c_int, arguments: *const *const libc::c_char) -> libc::c_int {
    use std::os::unix::ffi::OsStringExt;

    // SAFETY: the C runtime passes `count` strings.
    let argument =
        |index| unsafe { std::ffi::CStr::from_ptr(*arguments.add(index)) }.to_bytes().to_vec();
    let arguments: Vec<_> =
        (0..count as usize).map(|index| OsString::from_vec(argument(index))).collect();
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    static_glibc::keep_lookups_built_in(&arguments);
    std::panic::catch_unwind(|| execute(arguments)).unwrap_or(OWN_ERROR)
}

#[cfg(not(all(unix, not(test))))]
fn main() {
    std::process::exit(execute(std::env::args_os().collect()));
}

fn execute(arguments: Vec<OsString>) -> i32 {
    #[cfg(unix)]
    job::survive_failed_writes();
    let command = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli.command,
        Err(help) if !help.use_stderr() => return help.print().map_or(0, |()| 0),
        Err(usage) => return refuse(&usage, arguments.get(1).is_some_and(|word| word == "check")),
    };
    let exit = match command {
        Command::Run(run) => run::run(&run),
        Command::Status(status) => report::status(&status),
        Command::Check(check) => Ok(report::check(&check)),
        Command::Metrics(metrics) => report::metrics(&metrics),
        Command::Forget(job) => forget(&job),
    };
    exit.unwrap_or_else(|error| {
        say(error);
        OWN_ERROR
    })
}

fn refuse(usage: &clap::Error, as_plugin: bool) -> i32 {
    let usage = host::mask_passwords(&usage.to_string());
    let lines: Vec<_> = usage.lines().map(host::printable).collect();
    let _ =
        writeln!(std::io::stderr(), "joblock: {}", lines.join("\n").trim_start_matches("error: "));
    if as_plugin { report::unknown(lines.first().map_or("", |line| line)) } else { OWN_ERROR }
}

fn forget(job: &Forget) -> Exit {
    match joblock::forget(&job.name, &job.place.options())? {
        Attempt::Won(true) => {}
        Attempt::Won(false) => say(format_args!("\"{}\" has no record", job.name)),
        Attempt::Busy(holder) => {
            return Err(format!("not forgotten: {}", holder.busy_message()).into());
        }
    }
    Ok(0)
}

/// Prints a line on standard error, in one write.
fn say(message: impl Display) {
    let line = format!("joblock: {}\n", host::printable(&message.to_string()));
    let _ = std::io::stderr().write_all(line.as_bytes());
}

//! The `joblock` command.

#![cfg_attr(all(unix, not(test)), no_main)]

mod args;
#[cfg(unix)]
mod flock;
mod forget;
mod held;
mod job;
mod notify;
mod output;
mod pause;
mod report;
mod run;
mod stop;
#[cfg(all(unix, not(test)))]
mod unix_main;
mod usage;

use std::ffi::OsString;

use crate::args::Command;
use crate::output::messages::{self, say};

/// The exit code for joblock's own errors, usage included.
const OWN_ERROR: i32 = 125;

/// An exit code, or the message of one of joblock's own errors.
type Exit = Result<i32, Box<dyn std::error::Error>>;

#[cfg(not(all(unix, not(test))))]
fn main() {
    std::process::exit(execute(std::env::args_os().collect()));
}

fn execute(arguments: Vec<OsString>) -> i32 {
    #[cfg(unix)]
    job::survive_failed_writes();
    let command = match usage::parse(&arguments) {
        Ok(command) => command,
        Err(code) => return code,
    };
    let exit = match command {
        Command::Run(run) => run::run(&run),
        Command::Stop(stop) => stop::stop(&stop),
        Command::Held(job) => held::held(&job),
        Command::Status(status) => report::status(&status),
        Command::Check(check) => Ok(report::check(check)),
        Command::Metrics(metrics) => report::metrics(&metrics),
        Command::History(history) => report::history(&history),
        Command::Log(log) => report::log(&log),
        Command::Pause(pause) => pause::pause(&pause),
        Command::Resume(jobs) => pause::resume(&jobs),
        Command::Forget(job) => forget::forget(&job),
        #[cfg(unix)]
        Command::Flock(flock) => flock::flock(&flock),
        Command::AlertHook { line } => notify::alert_hook(&line),
    };
    let code = exit.unwrap_or_else(|error| {
        say(error);
        OWN_ERROR
    });
    messages::finish();
    code
}

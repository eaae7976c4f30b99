//! The `joblock` command.

#![cfg_attr(all(unix, not(test)), no_main)]

mod args;
#[cfg(unix)]
mod command_line;
#[cfg(unix)]
mod crontab;
mod declare;
mod exit;
#[cfg(unix)]
mod flock;
mod foresee;
mod forget;
mod held;
mod job;
mod notify;
mod output;
mod pause;
mod report;
mod run;
mod run_flags;
mod schema;
mod shell;
mod stop;
mod usage;

use std::ffi::OsString;

use crate::args::Command;
use crate::exit::OWN_ERROR;
use crate::output::messages::{self, say};

#[cfg(not(all(unix, not(test))))]
fn main() {
    std::process::exit(execute(std::env::args_os().collect()));
}

/// Rust's own start-up would change what the job inherits: it ignores SIGPIPE, and opens /dev/null
/// on a closed standard stream.
#[cfg(all(unix, not(test)))]
#[unsafe(no_mangle)]
extern "C" fn main(count: libc::c_int, arguments: *const *mut libc::c_char) -> libc::c_int {
    // SAFETY: this is the start of `main`.
    let arguments = unsafe { command_line::take(count, arguments) };
    std::panic::catch_unwind(|| execute(arguments)).unwrap_or(OWN_ERROR)
}

fn execute(arguments: Vec<OsString>) -> i32 {
    #[cfg(unix)]
    job::survive_failed_writes();
    joblock::host::spell_options_with(args::spelling);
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
        Command::Watch(wanted) => notify::watch(&wanted),
        Command::Metrics(metrics) => report::metrics(&metrics),
        Command::History(history) => report::history(&history),
        Command::Report(wanted) => report::report(&wanted),
        Command::Log(log) => report::log(&log),
        Command::Pause(pause) => pause::pause(&pause),
        Command::Resume(jobs) => pause::resume(&jobs),
        Command::Declare(wanted) => declare::declare(&wanted),
        Command::Foresee(run) => foresee::foresee(&run),
        #[cfg(unix)]
        Command::Crontab(wanted) => crontab::crontab(&wanted),
        Command::Forget(jobs) => forget::forget(&jobs),
        Command::Schema(wanted) => schema::schema(&wanted),
        #[cfg(unix)]
        Command::Flock(flock) => flock::flock(&flock),
        Command::Lookout => notify::lookout(),
    };
    let code = exit.unwrap_or_else(|error| {
        say(error);
        OWN_ERROR
    });
    messages::finish();
    code
}

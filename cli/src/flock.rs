//! `joblock flock`: util-linux's flock(1), with a record.

use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::{Args, FromArgMatches};
use joblock::host::{self, WrappedJob};
use joblock::{Attempt, Lock, Options};

use crate::args::{Flock, Run};
use crate::exit::{Exit, FLOCK_USAGE};
use crate::notify::Notifier;
use crate::output::messages::say;
use crate::run;

// The codes of sysexits.h, as flock(1) uses them.
const NO_INPUT: i32 = 66;
const CANNOT_RUN: i32 = 69;
const OUT_OF_RESOURCES: i32 = 71;
const CANNOT_CREATE: i32 = 73;

const NO_DESCRIPTORS: &str = "a descriptor cannot be locked or unlocked, since no ending could be \
    recorded. Keep flock(1), or have the script lock itself with: \
    joblock held NAME --path FILE || exec joblock run NAME --path FILE -- \"$0\" \"$@\"";

pub fn flock(flock: &Flock) -> Exit {
    let (file, command) = match file_and_command(flock) {
        Ok(both) => both,
        Err(mistake) => {
            say(mistake);
            return Ok(FLOCK_USAGE);
        }
    };
    let (name, options) = match job_for(file, &command, flock) {
        Ok(job) => job,
        Err(cause) => {
            say(format_args!("cannot open {}: {cause}", file.display()));
            return Ok(code_for(cause.raw_os_error()));
        }
    };

    let run = run_for(&name, command, flock)?;

    if !flock.verbose && !io::stderr().is_terminal() {
        // flock(1) has no warnings, and cron would mail ours at every run.
        joblock::set_warning_handler(|_| true);
    }
    run::prepare();
    let asked = Instant::now();
    let (job, lock) = match acquire(&name, &options) {
        Ok((job, Attempt::Won(lock))) => (job, lock),
        Ok((_, Attempt::Busy(holder))) => {
            if flock.verbose {
                say(holder.busy_message());
            }
            return Ok(flock.conflict_exit_code.into());
        }
        Err(error) => {
            say(&error);
            return Ok(code_for(error.raw_os_error()));
        }
    };
    if flock.verbose {
        say(format_args!("getting the lock took {}", host::age(asked.elapsed())));
    }
    lock.leave_to_inheritors();
    run::run_locked(&run, &job, lock, None, Notifier::new(&run, Some(&job)))
}

fn acquire(name: &str, options: &Options) -> joblock::Result<(WrappedJob, Attempt<Lock>)> {
    let job = WrappedJob::new(name, options)?;
    let mut request = job.request()?;
    request.expect_busy();
    Ok((job, request.run()?))
}

/// The `joblock run` that does the same once it has the lock.
fn run_for(name: &str, command: Vec<OsString>, flock: &Flock) -> Result<Run, clap::Error> {
    let bare = Run::augment_args(clap::Command::new("run"));
    let mut run = Run::from_arg_matches(&bare.try_get_matches_from(["run", "job", "--", "true"])?)?;
    (run.name, run.command) = (name.into(), command);
    (run.close_lock, run.cannot_run_code) = (flock.close, Some(CANNOT_RUN));
    Ok(run)
}

fn file_and_command(flock: &Flock) -> Result<(&Path, Vec<OsString>), &'static str> {
    let is_line_flag = |word: &OsString| word == "-c" || word == "--command";
    let is_number = |word: &OsString| word.to_str().is_some_and(|word| word.parse::<u32>().is_ok());
    match flock.words.as_slice() {
        _ if flock.unlock => Err(NO_DESCRIPTORS),
        [descriptor] if is_number(descriptor) => Err(NO_DESCRIPTORS),
        [] | [_] => Err("a command must follow the file: joblock flock FILE COMMAND"),
        [file, flag, line] if is_line_flag(flag) => {
            let shell = std::env::var_os("SHELL").filter(|shell| !shell.is_empty());
            Ok((file.as_ref(), vec![shell.unwrap_or("/bin/sh".into()), "-c".into(), line.clone()]))
        }
        [_, flag, ..] if is_line_flag(flag) => Err("-c takes one word: put the line in quotes"),
        [file, command @ ..] => Ok((file.as_ref(), command.to_vec())),
    }
}

fn job_for(file: &Path, command: &[OsString], flock: &Flock) -> io::Result<(String, Options)> {
    let path = locate(file)?;
    let file_name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let name = host::name_of_file(&file_name);
    let name = host::printable(if name.is_empty() { &file_name } else { &name }).into_owned();
    let wait = if flock.nonblock { Duration::ZERO } else { flock.timeout.unwrap_or(Duration::MAX) };
    let options = Options::new()
        .path(&path)
        .wait(wait)
        .shared(flock.shared)
        // Whoever made a link chose its target, so that is locked but never written.
        .record(!file.is_symlink() && !is_a_probe(command));
    Ok((name, options))
}

/// Scripts ask whether a job is running with `flock -n FILE true`. That is no run of the job.
fn is_a_probe(command: &[OsString]) -> bool {
    let line = match command {
        [program] => program,
        [shell, flag, line] if flag == "-c" && shell.as_encoded_bytes().ends_with(b"sh") => line,
        _ => return false,
    };
    let line = line.to_string_lossy();
    ["true", "/bin/true", "/usr/bin/true", ":", "exit", "exit 0", ""].contains(&line.trim())
}

/// The file that flock(1) would open. It follows a link, and does not make a missing directory.
fn locate(file: &Path) -> io::Result<PathBuf> {
    match file.canonicalize() {
        Err(missing) if missing.kind() == ErrorKind::NotFound && !file.is_symlink() => {
            let path = std::path::absolute(file)?;
            let (directory, name) = path.parent().zip(path.file_name()).ok_or(missing)?;
            Ok(directory.canonicalize()?.join(name))
        }
        found => found,
    }
}

fn code_for(os_error: Option<i32>) -> i32 {
    match os_error {
        Some(libc::ENOMEM | libc::EMFILE | libc::ENFILE | libc::ENOLCK) => OUT_OF_RESOURCES,
        Some(libc::EROFS | libc::ENOSPC) => CANNOT_CREATE,
        _ => NO_INPUT,
    }
}

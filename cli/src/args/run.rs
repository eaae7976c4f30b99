//! The arguments of `joblock run`.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::{Limits, Place, duration};

pub const ABOUT: &str = "\
Example: joblock run backup --time-limit 2h -- rsync -a /srv /mnt/backup

The command finds its run's number in $JOBLOCK_RUN.

Exits as the command did (128+N for signal N), or: 0 busy, 124 time limit, 125 joblock's own error, \
126 cannot be run, 127 not found.";

#[derive(Args)]
pub struct Run {
    /// The job's name
    #[arg(value_parser = name)]
    pub name: String,
    #[command(flatten)]
    pub place: Place,
    /// Wait this long for the holder; "inf" never gives up
    #[arg(short, long, value_name = "DURATION", value_parser = duration, allow_hyphen_values = true)]
    pub wait: Option<Duration>,
    /// Exit with this code when another run holds the lock
    #[arg(short = 'E', long, value_name = "CODE", default_value_t = 0)]
    pub busy_exit_code: u8,
    /// Say nothing when another run holds the lock
    #[arg(short, long)]
    pub quiet: bool,
    /// If the store cannot be used, warn and run the command unlocked
    #[arg(long)]
    pub fail_open: bool,
    #[command(flatten)]
    pub limits: Limits,
    /// After this long, send TERM to the command and its descendants
    #[arg(long, value_name = "DURATION", value_parser = time_limit, allow_hyphen_values = true)]
    pub time_limit: Option<Duration>,
    /// Send KILL this long after that TERM
    #[arg(long, value_name = "DURATION", value_parser = duration, allow_hyphen_values = true, default_value = "10s")]
    pub kill_after: Duration,
    /// Count these exit codes as success, and exit 0
    #[arg(long, value_name = "CODE,...", value_parser = exit_code, value_delimiter = ',')]
    pub ok_exit: Vec<u32>,
    /// Pass the command's output on, and keep its end for "joblock log"
    #[arg(long)]
    pub keep_output: bool,
    /// Like --keep-output, but print the output only if the command fails
    #[arg(long)]
    pub quiet_success: bool,
    /// The command and its arguments
    #[arg(last = true, required = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
    /// For `joblock flock -o`: the job does not inherit the lock.
    #[arg(skip)]
    pub close_lock: bool,
    /// For `joblock flock`: the exit code in place of 126 and 127.
    #[arg(skip)]
    pub cannot_run_code: Option<i32>,
}

fn name(text: &str) -> Result<String, &'static str> {
    if text.starts_with('/') || text.starts_with("./") {
        return Err(
            "this looks like a file, not a job's name; to lock a file, use NAME --path FILE",
        );
    }
    Ok(text.to_owned())
}

/// To `timeout(1)` zero means no limit, and here it would kill every run at once.
fn time_limit(text: &str) -> Result<Duration, String> {
    let limit = duration(text)?;
    if limit.is_zero() {
        return Err("must be more than zero; \"inf\" is no limit".into());
    }
    Ok(limit)
}

fn exit_code(text: &str) -> Result<u32, String> {
    let highest = if cfg!(windows) { u32::MAX } else { 255 };
    let code = text.trim().parse().ok().filter(|code| (0..=highest).contains(code));
    code.ok_or(format!("expected exit codes from 0 to {highest}, like 24 or 1,24"))
}

//! The arguments of `joblock run`, `stop` and `held`.

use std::ffi::OsString;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, ValueHint, value_parser};
use joblock::Options;
use joblock::host::{OptionSpec, parse_duration};

use super::{Choice, Flags, Limits, Notify, Place};

pub const ABOUT: &str = "\
Example: joblock run backup --time-limit 2h -- rsync -a /srv /mnt/backup

The command gets $JOBLOCK_NAME, its run's number in $JOBLOCK_RUN, and $JOBLOCK_SLOT.
Flags in $JOBLOCK_OPTIONS apply to every run, unless its own line gives the same flag.

Exits as the command did (128+N for signal N), or: 0 refused, 124 time limit or stopped, \
125 joblock's own error, 126 cannot be run, 127 not found.";

#[derive(Args)]
pub struct Run {
    /// The job's name
    #[arg(value_parser = name)]
    pub name: String,
    /// Make the job NAME@HOST, so that each host of a shared store has its own
    #[arg(long)]
    pub per_host: bool,
    #[command(flatten)]
    flags: Flags<OfARun>,
    /// Wait this long for the holder; "inf" never gives up
    #[arg(short, long, value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub wait: Option<Duration>,
    /// Exit with this code when the run is refused: busy, too soon or paused [default: 0]
    #[arg(short = 'E', long, value_name = "CODE")]
    pub busy_exit_code: Option<u8>,
    /// Say nothing when the run is refused
    #[arg(short, long)]
    pub quiet: bool,
    /// Run although the job is paused
    #[arg(long)]
    ignore_pause: bool,
    /// Let one of the command's processes at a time take this same lock
    #[arg(long)]
    pub lend: bool,
    #[command(flatten)]
    pub limits: Limits,
    /// Count the run as a success once the command has stayed up this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub healthy_after: Option<Duration>,
    /// After this long, send TERM to the command and its descendants
    #[arg(long, value_name = "DURATION", value_parser = time_limit, allow_hyphen_values = true)]
    pub time_limit: Option<Duration>,
    /// When the command has to be ended, send KILL this long after TERM
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true, default_value = "10s")]
    pub kill_after: Duration,
    /// If the command fails, try it up to N more times, as one run
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub retries: u32,
    /// Wait this long before each of those tries
    #[arg(long, value_name = "DURATION", value_parser = retry_delay, allow_hyphen_values = true, default_value = "1s")]
    pub retry_delay: Duration,
    /// Count these exit codes as success, and exit 0
    #[arg(long, value_name = "CODE,...", value_parser = exit_code, value_delimiter = ',')]
    pub ok_exit: Vec<u32>,
    /// Pass the command's output on, and keep its end for "joblock log"
    #[arg(short, long)]
    pub keep_output: bool,
    /// Like --keep-output, but print the output only if the command fails
    #[arg(long)]
    pub quiet_success: bool,
    #[command(flatten)]
    pub notify: Notify,
    /// Run this line in $SHELL, in place of a command. A pipe fails if any part of it does
    #[arg(short = 'c', long = "command", value_name = "LINE", value_parser = OsStringValueParser::new().try_map(line))]
    #[arg(conflicts_with = "command", value_hint = ValueHint::CommandString)]
    pub line: Option<OsString>,
    /// The command and its arguments
    #[arg(last = true, required_unless_present = "line", value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
    /// For `joblock flock -o`: the job does not inherit the lock.
    #[arg(skip)]
    pub close_lock: bool,
    /// For `joblock flock`: the exit code in place of 126 and 127.
    #[arg(skip)]
    pub cannot_run_code: Option<i32>,
}

struct OfARun;

impl Choice for OfARun {
    /// The wrapper reads the others itself, so they are fields of [`Run`].
    fn has(option: &OptionSpec) -> bool {
        !["wait", "stalled_after", "overdue_after"].contains(&option.name)
    }
}

#[derive(Args)]
pub struct Stop {
    /// The job's name
    pub name: String,
    #[command(flatten)]
    pub place: Place,
    /// Send KILL this long after TERM [default: the run's own --kill-after, else 10s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub kill_after: Option<Duration>,
}

#[derive(Args)]
pub struct Held {
    /// The job's name
    pub name: String,
    #[command(flatten)]
    pub place: Place,
    /// Accept only a wrapper that was given this --once-per
    #[arg(long, value_name = "PERIOD")]
    pub once_per: Option<String>,
    /// Accept a wrapper that has the lock shared
    #[arg(long)]
    pub shared: bool,
    /// Accept a wrapper that has any of N slots
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub slots: u32,
}

impl Run {
    pub fn options(&self) -> Options {
        let mut options = self.limits.add_to(self.flags.options());
        if let Some(wait) = self.wait {
            options = options.wait(wait);
        }
        if self.ignore_pause {
            options = options.ignore_pause();
        }
        options
    }
}

/// As in `-c "$UNSET"`, which would succeed for ever.
fn line(text: OsString) -> Result<OsString, &'static str> {
    if text.as_encoded_bytes().trim_ascii().is_empty() {
        return Err("the line is empty");
    }
    Ok(text)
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
    let limit = parse_duration(text).map_err(|error| error.to_string())?;
    if limit.is_zero() {
        return Err("must be more than zero; \"inf\" is no limit".into());
    }
    Ok(limit)
}

fn retry_delay(text: &str) -> Result<Duration, String> {
    match parse_duration(text).map_err(|error| error.to_string())? {
        Duration::MAX => Err("it would keep the lock for ever".into()),
        delay => Ok(delay),
    }
}

fn exit_code(text: &str) -> Result<u32, String> {
    let highest = if cfg!(windows) { u32::MAX } else { 255 };
    let code = text.trim().parse().ok().filter(|code| (0..=highest).contains(code));
    code.ok_or(format!("expected exit codes from 0 to {highest}, like 24 or 1,24"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_has_a_flag() {
        let run = Run::augment_args(clap::Command::new("run"));
        let flags: Vec<_> = run.get_arguments().filter_map(clap::Arg::get_long).collect();
        for option in joblock::host::OPTIONS {
            let flag = option.name.replace('_', "-");
            assert!(flags.contains(&&*flag) || flags.contains(&&*format!("no-{flag}")), "{flag}");
        }
    }
}

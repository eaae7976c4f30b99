//! The command line. The man pages and shell completions are made from it too.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueHint};
use joblock::Options;

use crate::duration::parse as duration;

const DURATIONS: &str = "A duration is seconds, or like 90s, 5m, 1.5h, 1h30m or 2d.";
const ABOUT_RUN: &str = "\
Example: joblock run backup --time-limit 2h -- rsync -a /srv /mnt/backup

The command finds its run's number in $JOBLOCK_RUN.

Exits as the command did (128+N for signal N), or: 0 busy, 124 time limit, 125 joblock's own error, \
126 cannot be run, 127 not found.";

/// Keep two runs of a job from overlapping, and see how each run ended
#[derive(Parser)]
#[command(name = "joblock", version, after_help = DURATIONS)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a command, unless another run of the same job is under way
    #[command(after_help = format!("{ABOUT_RUN}\n\n{DURATIONS}"))]
    Run(Run),
    /// Show which jobs are running, complete, failed or crashed
    Status(Status),
    /// Check jobs as a Nagios or Icinga plugin
    #[command(after_help = "Exits 0 OK, 1 warning (see --failures), 2 an alert, \
        3 a named job that never ran, an unreadable record or bad usage.")]
    Check(Check),
    /// Print Prometheus metrics
    Metrics(Metrics),
    /// Blank the record of a retired job
    Forget(Forget),
}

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
    /// The command and its arguments
    #[arg(last = true, required = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    pub jobs: Jobs,
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub jobs: Jobs,
    /// Make fewer than N failures in a row a warning
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    pub failures: u64,
}

#[derive(Args)]
pub struct Metrics {
    #[command(flatten)]
    pub jobs: Jobs,
    /// Replace this file atomically, for node_exporter's textfile collector
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Forget {
    /// The job's name
    #[arg(value_parser = name)]
    pub name: String,
    #[command(flatten)]
    pub place: Place,
}

#[derive(Args)]
pub struct Jobs {
    /// The jobs' names; all the store's jobs if none is given
    #[arg(value_name = "NAME", value_parser = name)]
    pub names: Vec<String>,
    #[command(flatten)]
    pub place: Place,
    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Args)]
pub struct Place {
    /// A directory or a database URL [default: $JOBLOCK_STORE, else /tmp]
    #[arg(long, value_hint = ValueHint::DirPath)]
    store: Option<OsString>,
    /// Use exactly this lock file
    #[arg(long, value_name = "FILE")]
    path: Option<PathBuf>,
    /// In a database, use exactly this lock name (MySQL) or integer (PostgreSQL)
    #[arg(long, allow_negative_numbers = true)]
    key: Option<String>,
}

#[derive(Args)]
pub struct Limits {
    /// A run older than this is stalled
    #[arg(long, value_name = "DURATION", value_parser = duration, allow_hyphen_values = true)]
    pub stalled_after: Option<Duration>,
    /// No success for this long is overdue
    #[arg(long, value_name = "DURATION", value_parser = duration, allow_hyphen_values = true)]
    overdue_after: Option<Duration>,
}

impl Place {
    pub fn options(&self) -> Options {
        let options = self.store.iter().fold(Options::new(), Options::store);
        let options = self.path.iter().fold(options, Options::path);
        self.key.iter().fold(options, Options::key)
    }
}

impl Limits {
    pub fn add_to(&self, options: Options) -> Options {
        let options = self.stalled_after.into_iter().fold(options, Options::stalled_after);
        self.overdue_after.into_iter().fold(options, Options::overdue_after)
    }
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
    Some(duration(text)?)
        .filter(|limit| !limit.is_zero())
        .ok_or("must be more than zero; \"inf\" is no limit".into())
}

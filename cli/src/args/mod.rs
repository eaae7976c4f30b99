//! The command line. The man pages and shell completions are made from it too, so nothing in this
//! module may use the rest of the crate.

mod common;
mod report;
mod run;

use clap::{Parser, Subcommand};

pub use self::common::*;
pub use self::report::*;
pub use self::run::*;
use crate::duration::parse as duration;

const DURATIONS: &str = "A duration is seconds, or like 90s, 5m, 1.5h, 1h30m or 2d.";

/// Keep two runs of a job from overlapping, and see how each run ended
#[derive(Parser)]
#[command(name = "joblock", version, args_override_self = true, after_help = DURATIONS)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a command, unless another run of the same job is under way
    #[command(after_help = format!("{}\n\n{DURATIONS}", run::ABOUT))]
    Run(Run),
    /// End a job's present run, and wait until its lock is free
    #[command(after_help = DURATIONS)]
    Stop(Stop),
    /// Exit 0 if called under a "joblock run" that holds this job's lock, else 1
    Held(Held),
    /// Show which jobs are running, complete, failed or crashed
    Status(Status),
    /// Check jobs as a Nagios or Icinga plugin
    #[command(
        version,
        after_help = "Exits 0 OK, 1 warning (see --failures), 2 an alert, \
        3 a named job that never ran, an unreadable record or bad usage."
    )]
    Check(Check),
    /// Print Prometheus metrics
    Metrics(Metrics),
    /// Blank the record of a retired job
    Forget(Forget),
}

//! The command line. The man pages and shell completions are made from it too, so nothing in this
//! module may use the rest of the crate.

mod common;
#[cfg(unix)]
mod crontab;
mod declare;
#[cfg(unix)]
mod flock;
mod foresee;
mod notify;
mod pause;
mod report;
mod run;
mod schema;
mod selection;
mod watch;

use clap::{Parser, Subcommand};

pub use self::common::*;
#[cfg(unix)]
pub use self::crontab::*;
pub use self::declare::Declare;
#[cfg(unix)]
pub use self::flock::Flock;
pub use self::foresee::Foresee;
pub use self::notify::*;
pub use self::pause::*;
pub use self::report::*;
pub use self::run::*;
pub use self::schema::*;
pub use self::selection::*;
pub use self::watch::Watch;

const DURATIONS: &str = "A duration is seconds, or like 90s, 5m, 1.5h, 1h30m, 2d, 1w or PT5M.";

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
    Run(Box<Run>),
    /// End a job's present run, and wait until its lock is free
    #[command(after_help = DURATIONS)]
    Stop(Stop),
    /// Exit 0 if called under a "joblock run" that holds this job's lock, else 1
    Held(Held),
    /// Show which jobs are running, complete, failed or crashed
    Status(Status),
    /// Show past runs and missed ticks, newest first
    History(History),
    /// Write one HTML page: what is wrong, a timeline, durations, and what is due next
    Report(Report),
    /// Show the output that was kept of a run
    #[command(after_help = "Exits 1 if no output was kept.")]
    Log(Log),
    /// Check jobs as a Nagios or Icinga plugin
    #[command(
        version,
        after_help = "Exits 0 OK, 1 warning (see --failures), 2 an alert, \
        3 a named job that never ran, a missing or unreadable store or record, or bad usage."
    )]
    Check(Check),
    /// Tell someone of each alert that was raised or cleared since the last pass
    #[command(after_help = format!("{}\n\n{DURATIONS}", watch::ABOUT))]
    Watch(Box<Watch>),
    /// Print Prometheus metrics
    Metrics(Metrics),
    /// Refuse new runs for a while, as during a deploy
    #[command(after_help = format!("Exits 124 if a run outlasts --wait.\n\n{DURATIONS}"))]
    Pause(Pause),
    /// End a pause
    Resume(NamedOrAll),
    /// Say when a job should start, and its limits, without running it
    #[command(after_help = format!("{}\n\n{DURATIONS}", declare::ABOUT))]
    Declare(Box<Declare>),
    /// Put a whole crontab under joblock, check it, or declare its schedules
    #[cfg(unix)]
    #[command(after_help = crontab::ABOUT)]
    Crontab(Crontab),
    /// Clear the record and history of a retired job
    Forget(Forget),
    /// Print the SQL that creates or upgrades a database's tables, without connecting
    Schema(Schema),
    /// Run a command as flock(1) would, and keep a record
    #[cfg(unix)]
    #[command(version, infer_long_args = true, override_usage = flock::USAGE, after_help = flock::ABOUT)]
    Flock(Flock),
    /// Used by the Laravel package: say why a run would be refused, and count that
    #[command(hide = true)]
    Foresee(Box<Foresee>),
    /// Used by run, to tell its hooks of an alert while its job runs
    #[command(hide = true)]
    Lookout,
}

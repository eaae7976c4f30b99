//! The arguments of the commands that look at jobs.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::{Limits, Place, duration};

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
    /// Answer UNKNOWN if the store takes longer than this; 0 is no limit
    #[arg(short, long, value_name = "DURATION", value_parser = duration, allow_hyphen_values = true)]
    pub timeout: Option<Duration>,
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
    pub name: String,
    #[command(flatten)]
    pub place: Place,
}

#[derive(Args)]
pub struct Jobs {
    /// The jobs' names; all the store's jobs if none is given
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    #[command(flatten)]
    pub place: Place,
    #[command(flatten)]
    pub limits: Limits,
}

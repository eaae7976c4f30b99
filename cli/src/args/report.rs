//! The arguments of the commands that look at jobs.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use joblock::host::parse_duration;

use super::{Job, Limits, Matching, Place, Since};

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    pub jobs: Jobs,
    #[command(flatten)]
    pub matching: Matching,
    /// List only the jobs that want attention
    #[arg(long)]
    pub alerts: bool,
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub jobs: Jobs,
    /// Make fewer than N failures in a row a warning
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..))]
    pub failures: u64,
    /// Answer UNKNOWN if the store takes longer than this; 0 is no limit
    #[arg(short, long, value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
pub struct Metrics {
    #[command(flatten)]
    pub jobs: Jobs,
    /// Replace this file atomically, for node_exporter's textfile collector
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Add this label to every series; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    pub labels: Vec<(String, String)>,
}

#[derive(Args)]
pub struct History {
    #[command(flatten)]
    pub jobs: MatchingJobs,
    /// Go back only this far: a duration like 12h, or a time like 22:00 or 2026-01-31
    #[arg(long, value_name = "WHEN", value_parser = Since::parse, allow_hyphen_values = true)]
    pub since: Option<Since>,
    /// Show only failures and crashes
    #[arg(long)]
    pub failed: bool,
    /// Show only the newest N
    #[arg(short = 'n', value_name = "N")]
    pub most: Option<usize>,
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    pub jobs: MatchingJobs,
    /// Begin the timeline here: a duration like 12h, or a time like 22:00 or 2026-01-31
    #[arg(long, value_name = "WHEN", value_parser = Since::parse, allow_hyphen_values = true, default_value = "24h")]
    pub since: Since,
    /// Replace this file atomically, and print nothing
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Log {
    #[command(flatten)]
    pub job: Job,
    /// Show this run's output, not the latest that was kept
    #[arg(long, value_name = "N")]
    pub run: Option<u64>,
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

#[derive(Args)]
pub struct MatchingJobs {
    /// The jobs' names; all the store's jobs if none is given
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    #[command(flatten)]
    pub matching: Matching,
    #[command(flatten)]
    pub place: Place,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let Some((key, value)) = text.split_once('=') else {
        return Err("expected KEY=VALUE, as in store=billing");
    };
    let (key, value) = (key.trim(), value.trim());
    let is_word = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word || key.is_empty() || key.starts_with(|c: char| c.is_ascii_digit()) {
        return Err("a key is letters, digits and _, and does not start with a digit");
    }
    if key.starts_with("__") || ["name", "alert"].contains(&key) {
        return Err("that key is reserved; try store=VALUE");
    }
    if value.is_empty() {
        return Err("to Prometheus an empty value is no label");
    }
    Ok((key.into(), value.into()))
}

//! The arguments of `joblock pause` and `joblock resume`.

use std::time::Duration;

use clap::Args;
use joblock::host::parse_duration;

use super::Place;

#[derive(Args)]
pub struct Pause {
    #[command(flatten)]
    pub jobs: NamedOrAll,
    /// End the pause after this long; "inf" never ends it [default: 1h]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub length: Option<Duration>,
    /// Say why, for whoever looks at the status
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
    /// Also wait this long for the present run to end; "inf" never gives up
    #[arg(short, long, value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub wait: Option<Duration>,
}

#[derive(Args)]
pub struct NamedOrAll {
    /// The jobs' names
    #[arg(value_name = "NAME", required_unless_present = "all")]
    pub names: Vec<String>,
    /// The whole store, with the jobs that have never run
    #[arg(long, conflicts_with = "names")]
    pub all: bool,
    #[command(flatten)]
    pub place: Place,
}

//! The arguments of `joblock pause`, `resume` and `forget`.

use std::time::Duration;

use clap::Args;
use joblock::host::parse_duration;

use super::{Matching, Place};

#[derive(Args)]
pub struct Pause {
    #[command(flatten)]
    pub jobs: NamedOrAll,
    /// With --all, let this job run on; may be repeated
    #[arg(long, value_name = "NAME", requires = "all", conflicts_with_all = ["names", "patterns"])]
    pub except: Vec<String>,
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
    #[arg(value_name = "NAME", required_unless_present_any = ["all", "patterns"])]
    pub names: Vec<String>,
    #[command(flatten)]
    pub matching: Matching,
    /// The whole store, with the jobs that have never run
    #[arg(long, conflicts_with_all = ["names", "patterns"])]
    pub all: bool,
    #[command(flatten)]
    pub place: Place,
}

#[derive(Args)]
pub struct Forget {
    /// The jobs' names
    #[arg(value_name = "NAME", required_unless_present = "patterns")]
    pub names: Vec<String>,
    #[command(flatten)]
    pub matching: Matching,
    #[command(flatten)]
    pub place: Place,
}

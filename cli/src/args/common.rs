//! The arguments that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};
use joblock::Options;
use joblock::host::parse_duration;

#[derive(Args)]
pub struct Job {
    /// The job's name
    pub name: String,
    #[command(flatten)]
    pub place: Place,
}

#[derive(Args)]
pub struct Place {
    /// A directory or a database URL [default: $JOBLOCK_STORE, else /etc/joblock/store, else /tmp]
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
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub stalled_after: Option<Duration>,
    /// No success for this long is overdue
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    overdue_after: Option<Duration>,
}

impl Place {
    pub fn options(&self) -> Options {
        let mut options = Options::new();
        if let Some(store) = &self.store {
            options = options.store(store);
        }
        if let Some(path) = &self.path {
            options = options.path(path);
        }
        if let Some(key) = &self.key {
            options = options.key(key);
        }
        options
    }
}

impl Limits {
    pub fn add_to(&self, mut options: Options) -> Options {
        if let Some(limit) = self.stalled_after {
            options = options.stalled_after(limit);
        }
        if let Some(limit) = self.overdue_after {
            options = options.overdue_after(limit);
        }
        options
    }
}

//! The arguments of `joblock crontab`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueHint};

pub(super) const ABOUT: &str = "\
Example: joblock crontab convert > new && crontab new

None of these installs a crontab, or runs any part of one.";

#[derive(Args)]
pub struct Crontab {
    #[command(subcommand)]
    pub action: CrontabAction,
}

#[derive(Subcommand)]
pub enum CrontabAction {
    /// Print the crontab with each command under "joblock run"
    Convert {
        /// The same crontab is on several hosts that share a database: one of them runs each tick
        #[arg(long)]
        hosts: bool,
        #[command(flatten)]
        source: CrontabSource,
    },
    /// Find mistakes in the lines that use joblock, and exit 1 if there are any
    Check(CrontabSource),
    /// Declare each job with its line's schedule, so that a missed run raises an alert
    Sync(CrontabSource),
}

#[derive(Args)]
pub struct CrontabSource {
    /// The crontab, or - for standard input [default: what "crontab -l" prints]
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: Option<PathBuf>,
    /// Each line names its user, as is implied for /etc/crontab and /etc/cron.d
    #[arg(long)]
    pub system: bool,
}

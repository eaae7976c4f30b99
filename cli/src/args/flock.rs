//! The arguments of `joblock flock`, which are those of util-linux's flock(1).

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, ValueHint};
use joblock::host::parse_duration;

pub const USAGE: &str = "\
joblock flock [OPTIONS] FILE COMMAND [ARG]...
       joblock flock [OPTIONS] FILE -c LINE";
pub const ABOUT: &str = "\
FILE may be a directory. If its name ends in .lock, each run is recorded in it.

Exits as the command did, or: 1 busy, 64 bad usage, 66, 71 or 73 FILE cannot be opened, \
69 the command cannot be run.";

#[derive(Args)]
pub struct Flock {
    /// Take a shared lock, and write no record
    #[arg(short, long, overrides_with = "exclusive")]
    pub shared: bool,
    /// Take an exclusive lock, as is the default
    #[arg(short = 'x', short_alias = 'e', long)]
    exclusive: bool,
    /// Give up at once if the lock is held
    #[arg(short, long, aliases = ["nb", "nonblocking"])]
    pub nonblock: bool,
    /// Give up after this long
    #[arg(short = 'w', long, alias = "wait", value_name = "SECONDS", value_parser = parse_duration, allow_hyphen_values = true)]
    pub timeout: Option<Duration>,
    /// Exit with this code on giving up
    #[arg(short = 'E', long, value_name = "CODE", default_value_t = 1)]
    pub conflict_exit_code: u8,
    /// Do not let the command inherit the lock
    #[arg(short = 'o', long)]
    pub close: bool,
    /// Accepted, but joblock stays beside the command to record its ending
    #[arg(short = 'F', long, conflicts_with = "close")]
    no_fork: bool,
    /// Say how long the lock took to get, or who holds it
    #[arg(long)]
    pub verbose: bool,
    #[arg(short, long, hide = true)]
    pub unlock: bool,
    /// The file to lock, and the command
    #[arg(value_name = "FILE COMMAND", required = true, trailing_var_arg = true, value_hint = ValueHint::AnyPath)]
    pub words: Vec<OsString>,
}

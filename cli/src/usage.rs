//! Refusing a command line that cannot be understood.

use std::io::Write;

use clap::error::{ContextKind, ContextValue};
use joblock::host;

use crate::{OWN_ERROR, report};

const NO_TIMEOUT: &str = "there is no --timeout: \
    use --wait to wait for the lock, or --time-limit to end a job that runs too long";

/// Explains the mistake, and returns the exit code.
pub fn refuse(mistake: &clap::Error, subcommand: Option<&str>) -> i32 {
    let message = match (subcommand, mistake.get(ContextKind::InvalidArg)) {
        (Some("run"), Some(ContextValue::String(flag))) if flag == "--timeout" => NO_TIMEOUT.into(),
        _ => host::mask_passwords(&mistake.to_string()),
    };
    let lines: Vec<_> = message.lines().map(host::printable).collect();
    let _ =
        writeln!(std::io::stderr(), "joblock: {}", lines.join("\n").trim_start_matches("error: "));
    match subcommand {
        Some("check") => report::unknown(lines.first().map_or("", |line| line)),
        _ => OWN_ERROR,
    }
}

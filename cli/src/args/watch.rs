//! The arguments of `joblock watch`.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, ValueHint, value_parser};
use joblock::host::parse_duration;
use url::Url;

use super::{Jobs, Pings, SecretUrl};

pub const ABOUT: &str = "\
Example, in a crontab on every host: * * * * * joblock watch --mail ops@example.com

With no --mail, --webhook or --exec it prints the message, for cron to mail. \
$JOBLOCK_WEBHOOK and $JOBLOCK_PING stand in for their flags.

Of a job's error, --mail and --webhook get only the exit code or the exception's class.

Exits 125 if a message could not be delivered, which the next pass tries again, and otherwise 0.";

#[derive(Args)]
pub struct Watch {
    #[command(flatten)]
    pub jobs: Jobs,
    /// Mail the message to this address with sendmail; may be given several times
    #[arg(long, value_name = "ADDRESS", value_parser = address, value_hint = ValueHint::EmailAddress)]
    pub mail: Vec<String>,
    /// Post it as JSON, as Slack and Mattermost take it; may be given several times
    #[arg(long, value_name = "URL", value_parser = SecretUrl, value_hint = ValueHint::Url)]
    pub webhook: Vec<Url>,
    /// Run this shell line with that JSON as its input; may be given several times
    #[arg(long, value_name = "LINE", value_hint = ValueHint::CommandString)]
    pub exec: Vec<OsString>,
    #[command(flatten)]
    pub pings: Pings,
    /// Tell of failures and crashes only after N in a row
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..))]
    pub failures: u64,
    /// Tell again of what is still wrong after this long; "inf" is never
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true, default_value = "1d")]
    pub remind: Duration,
    /// First do "joblock crontab sync [FILE]", so that missed runs are told too
    #[cfg(unix)]
    #[arg(long, value_name = "FILE", require_equals = true, value_hint = ValueHint::FilePath)]
    pub crontab: Option<Option<std::path::PathBuf>>,
}

/// It becomes an argument of sendmail, and a header.
fn address(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || ",;<>|".contains(c);
    if text.is_empty() || text.starts_with(['-', '/']) || text.contains(is_odd) {
        return Err("expected one address, like root or ops@example.com: repeat --mail for more");
    }
    Ok(text.into())
}

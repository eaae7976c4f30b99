//! The arguments of `joblock run` that say whom to tell.

use std::ffi::{OsStr, OsString};

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgGroup, Args, ValueHint, value_parser};
use url::Url;

#[derive(Args)]
#[command(group(ArgGroup::new("hook").multiple(true)))]
pub struct Notify {
    /// Report each run to this healthchecks or Uptime Kuma URL; may be given several times
    #[arg(long, value_name = "URL", value_parser = SecretUrl, value_hint = ValueHint::Url)]
    pub ping: Vec<Url>,
    /// Keep the command's output, and send its end with each ping
    #[arg(long)]
    pub ping_output: bool,
    /// Run this shell line once when the job starts failing, or is found stalled
    #[arg(long, value_name = "CMD", group = "hook", value_hint = ValueHint::CommandString)]
    pub on_alert: Option<OsString>,
    /// Run this shell line once at the first success after an alert
    #[arg(long, value_name = "CMD", group = "hook", value_hint = ValueHint::CommandString)]
    pub on_recovery: Option<OsString>,
    /// Alert only after N failures or crashes in a row
    #[arg(long, value_name = "N", requires = "hook", default_value_t = 1, value_parser = value_parser!(u64).range(1..))]
    pub failures: u64,
}

/// Unlike a parser that is a function, this keeps a bad value out of the error.
#[derive(Clone)]
struct SecretUrl;

impl TypedValueParser for SecretUrl {
    type Value = Url;

    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&Arg>,
        text: &OsStr,
    ) -> Result<Url, clap::Error> {
        let problem = match Url::parse(&text.to_string_lossy()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
            _ if text.is_empty() => "is empty".into(),
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
                "must start with https:// or http://".into()
            }
            Err(cause) => format!("is malformed: {cause}"),
        };
        Err(clap::Error::raw(ErrorKind::ValueValidation, format!("the --ping URL {problem}")))
    }
}

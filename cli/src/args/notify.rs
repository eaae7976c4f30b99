//! The arguments that say whom to tell.

use std::ffi::{OsStr, OsString};

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgGroup, Args, Command, ValueHint, value_parser};
use ureq::http::{HeaderName, HeaderValue};
use url::Url;

#[derive(Args)]
#[command(group(ArgGroup::new("hook").multiple(true)))]
pub struct Notify {
    #[command(flatten)]
    pub pings: Pings,
    /// Keep the command's output, and send its end with each ping
    #[arg(long)]
    pub ping_output: bool,
    /// Run this shell line once when the job gets an alert: failed, crashed, stalled, overdue or missed
    #[arg(long, value_name = "CMD", group = "hook", value_hint = ValueHint::CommandString)]
    pub on_alert: Option<OsString>,
    /// Run this shell line once at the first success after an alert
    #[arg(long, value_name = "CMD", group = "hook", value_hint = ValueHint::CommandString)]
    pub on_recovery: Option<OsString>,
    /// Alert only after N failures or crashes in a row
    #[arg(long, value_name = "N", requires = "hook", default_value_t = 1, value_parser = value_parser!(u64).range(1..))]
    pub failures: u64,
}

#[derive(Args)]
pub struct Pings {
    /// Report to this healthchecks or Uptime Kuma URL, with the job's name for {name}; may be given several times
    #[arg(long, value_name = "URL", value_parser = SecretUrl, value_hint = ValueHint::Url)]
    pub ping: Vec<Url>,
    /// Send this header with each ping; may be given several times
    #[arg(long, value_name = "NAME: VALUE", value_parser = SecretHeader)]
    pub ping_header: Vec<(HeaderName, HeaderValue)>,
}

/// Unlike a parser that is a function, this keeps a bad value out of the error.
#[derive(Clone)]
pub struct SecretUrl;

impl SecretUrl {
    /// The URL, or what is wrong with it.
    pub fn parse(text: &str) -> Result<Url, String> {
        match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            _ if text.is_empty() => Err("is empty".into()),
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
                Err("must start with https:// or http://".into())
            }
            Err(cause) => Err(format!("is malformed: {cause}")),
        }
    }
}

impl TypedValueParser for SecretUrl {
    type Value = Url;

    fn parse_ref(&self, _: &Command, arg: Option<&Arg>, text: &OsStr) -> Result<Url, clap::Error> {
        let flag = arg.and_then(Arg::get_long).unwrap_or_default();
        Self::parse(&text.to_string_lossy()).map_err(|problem| {
            clap::Error::raw(ErrorKind::ValueValidation, format!("the --{flag} URL {problem}"))
        })
    }
}

#[derive(Clone)]
struct SecretHeader;

impl TypedValueParser for SecretHeader {
    type Value = (HeaderName, HeaderValue);

    fn parse_ref(
        &self,
        _: &Command,
        _: Option<&Arg>,
        text: &OsStr,
    ) -> Result<Self::Value, clap::Error> {
        let header = || {
            let (name, value) = text.to_str()?.split_once(':')?;
            let value = Some(value.trim()).filter(|value| !value.is_empty())?;
            Some((name.trim().parse().ok()?, value.parse().ok()?))
        };
        let problem = "a --ping-header is one line with a name and a value, like 'X-Token: 1234'";
        header().ok_or_else(|| clap::Error::raw(ErrorKind::ValueValidation, problem))
    }
}

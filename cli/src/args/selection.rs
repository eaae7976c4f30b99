//! Picking jobs by pattern, and runs by their age.

use std::time::Duration;

use clap::Args;
use glob::Pattern;
use jiff::{Timestamp, civil};
use joblock::host::{Zone, parse_duration, parse_time};

// For a command that also has `names`. A pattern that the shell has expanded brings names with it,
// and so is refused. A doc comment here would become that command's help.
#[derive(Args)]
pub struct Matching {
    /// The jobs whose names match, as in 'backup-*'; may be repeated
    #[arg(long = "match", value_name = "GLOB", value_parser = pattern, conflicts_with = "names")]
    pub patterns: Vec<Pattern>,
}

/// The start of the time to look at.
#[derive(Clone, Copy)]
pub enum Since {
    Ago(Duration),
    At(Timestamp),
    /// The last time that the wall clock showed this.
    Clock(civil::Time),
}

impl Since {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Ok(time) = parse_time(text) {
            return Ok(Self::At(time));
        }
        if let Ok(time) = civil::Time::strptime("%H:%M", text) {
            return Ok(Self::Clock(time));
        }
        let length = text.trim_end_matches("ago").trim_start_matches('-');
        parse_duration(length).map(Self::Ago).map_err(|_| {
            "expected a duration like 90m, 12h or 7d, \
            or a time like 22:00, 2026-01-31 or \"2026-01-31 22:00\""
                .into()
        })
    }

    /// The time that this means at `now`.
    pub fn at(self, now: Timestamp) -> Result<Timestamp, Box<dyn std::error::Error>> {
        match self {
            Self::Ago(length) => Ok(now.checked_sub(length).unwrap_or(Timestamp::MIN)),
            Self::At(time) if time > now => {
                Err(format!("--since is in the future: {time}, and it is {now:.0}").into())
            }
            Self::At(time) => Ok(time),
            Self::Clock(time) => {
                let zone = Zone::of_process()?;
                let local = zone.rules().to_datetime(now);
                let day =
                    if time <= local.time() { local.date() } else { local.date().yesterday()? };
                Ok(zone.rules().to_timestamp(day.to_datetime(time))?)
            }
        }
    }
}

fn pattern(text: &str) -> Result<Pattern, String> {
    // A name is no path, so two stars mean no more than one.
    let mut text = text.trim().to_owned();
    while text.contains("**") {
        text = text.replace("**", "*");
    }
    Pattern::new(&text).map_err(|_| "a [ has no ]; write [[] for the character itself".into())
}

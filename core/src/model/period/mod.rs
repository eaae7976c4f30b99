//! `once_per`: at most one run in each period.
//!
//! "So long since the last start" would be the wrong rule: a second of jitter makes it skip a third
//! of an hourly job's runs. So periods have fixed edges. They are found on the caller's clock, which
//! its scheduler shares, so that skew between hosts cancels.

mod edges;
mod rule;
#[cfg(test)]
mod simulation;

use std::time::Duration;

use self::edges::Edges;
pub(crate) use self::rule::{Due, UsedPeriod};
use crate::{Error, Result, text};

/// What [`once_per`](crate::Options::once_per) takes: a [`Duration`] that divides a day, or text
/// that is such a duration (`"5m"`) or a cron expression (`"59 * * * *"`, `"@weekly"`).
///
/// Anything else is an error when the lock is asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Period(Given);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Given {
    Duration(Duration),
    Text(String),
}

impl From<Duration> for Period {
    fn from(duration: Duration) -> Self {
        Self(Given::Duration(duration))
    }
}

impl From<String> for Period {
    fn from(text: String) -> Self {
        Self(Given::Text(text))
    }
}

impl From<&str> for Period {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Period {
    pub(crate) fn edges(&self) -> Result<Edges> {
        let edges = match &self.0 {
            Given::Duration(duration) => Edges::every(*duration),
            Given::Text(text) if is_expression(text) => Edges::of_expression(text),
            Given::Text(text) => {
                text::parse_duration(text).map_err(|error| error.to_string()).and_then(Edges::every)
            }
        };
        edges.map_err(|problem| {
            Error::invalid(format_args!(
                "{problem}; a period is a duration that divides a day, like 5m, 6h or 1d, \
                 or a cron expression, like \"*/7 * * * *\" or @weekly"
            ))
        })
    }
}

fn is_expression(text: &str) -> bool {
    text.contains(['*', '@']) || text.split_whitespace().count() >= 5
}

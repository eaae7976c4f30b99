//! `once_per`: at most one run in each period.
//!
//! "So long since the last start" would be the wrong rule: a second of jitter makes it skip a third
//! of an hourly job's runs. So periods have fixed edges. They are found on the caller's clock, which
//! its scheduler shares, so that skew between hosts cancels.

mod edges;

use std::time::Duration;

pub(crate) use self::edges::{Edges, LONGEST_LEAD};
use crate::{Error, Result, text};

/// What [`once_per`](crate::Options::once_per) takes: a [`Duration`] that divides a day or is
/// whole days, text that is such a duration (`"5m"`, `"1w"`), or
/// a cron expression (`"59 * * * *"`, `"@weekly"`).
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
    /// As a command line would give it. Equal for two spellings of one duration or expression.
    pub(crate) fn spelling(&self) -> String {
        let length = match &self.0 {
            Given::Duration(length) => *length,
            Given::Text(text) if is_expression(text) => {
                return text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
            }
            Given::Text(text) => text::parse_duration(text).unwrap_or_default(),
        };
        let milliseconds = length.as_millis();
        let units = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000)];
        let largest = units.into_iter().find(|(_, size)| milliseconds % size == 0);
        let (unit, size) = largest.unwrap_or(("ms", 1));
        format!("{}{unit}", milliseconds / size)
    }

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
                 whole days, like 3d or 1w, or a cron expression, like \"*/7 * * * *\" or @weekly"
            ))
        })
    }
}

fn is_expression(text: &str) -> bool {
    text.contains(['*', '@']) || text.split_whitespace().count() >= 5
}

//! An option's value, as a caller in another language gives it.

use std::ffi::OsString;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::zone::Zone;
use crate::{Error, Period, Result, Schedule, text};

/// What an option takes. Each front end has a type and a conversion for each kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OptionKind {
    /// A path or a URL.
    Path,
    /// Text or an integer.
    Key,
    /// A duration.
    Duration,
    /// True or false.
    Flag,
    /// A positive integer.
    Count,
    /// A duration or a cron expression.
    Period,
    /// A moment.
    Time,
    /// A cron expression, or a list of them.
    Schedule,
    /// The name of a time zone.
    Zone,
}

/// An option's value, as the caller's language had it.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Value {
    Text(OsString),
    Integer(i64),
    Seconds(f64),
    Flag(bool),
    Time(Timestamp),
    List(Vec<String>),
}

impl Value {
    /// Seconds, or a duration's text.
    pub fn duration(self) -> Result<Duration> {
        match self {
            Self::Seconds(seconds) => text::seconds("it", seconds),
            Self::Integer(seconds) => text::seconds("it", seconds as f64),
            other => text::parse_duration(&other.text()?),
        }
    }

    pub(super) fn path(self) -> Result<OsString> {
        match self {
            Self::Text(path) => Ok(path),
            _ => Err(Error::invalid("expected text")),
        }
    }

    pub(super) fn text(self) -> Result<String> {
        match self {
            Self::Integer(number) => Ok(number.to_string()),
            other => other.path()?.into_string().map_err(|_| Error::invalid("it is not UTF-8")),
        }
    }

    pub(super) fn flag(self) -> Result<bool> {
        match self {
            Self::Flag(flag) => Ok(flag),
            _ => Err(Error::invalid("expected true or false")),
        }
    }

    pub(super) fn count(self) -> Result<u32> {
        let count = self.text()?.trim().parse();
        count.map_err(|_| Error::invalid("expected a whole number from 1 to 1,000"))
    }

    pub(super) fn period(self) -> Result<Period> {
        let period = match self {
            Self::Text(_) => Period::from(self.text()?),
            seconds => Period::from(seconds.duration()?),
        };
        period.edges()?;
        Ok(period)
    }

    pub(super) fn schedule(self) -> Result<Schedule> {
        let schedule = match self {
            Self::List(texts) => Schedule::from(texts),
            other => Schedule::from(other.text()?),
        };
        schedule.edges()?;
        Ok(schedule)
    }

    pub(super) fn zone(self) -> Result<String> {
        let name = self.text()?;
        Zone::named(&name)?;
        Ok(name)
    }

    pub(super) fn time(self) -> Result<Timestamp> {
        match self {
            Self::Time(time) => Ok(time),
            Self::Seconds(seconds) => text::parse_time(&seconds.to_string()),
            other => text::parse_time(&other.text()?),
        }
    }
}

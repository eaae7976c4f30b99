//! The time zone in which periods and schedules are counted.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::period::Edges;
use crate::{Error, Result, sys};

/// A time zone, with a name that can be stored.
#[derive(Debug, Clone)]
pub struct Zone {
    name: String,
    rules: TimeZone,
}

impl Zone {
    /// The zone with this IANA name. One that has none goes by its POSIX rule.
    pub fn named(name: &str) -> Result<Self> {
        let name = name.trim();
        let Some(rules) = sys::zone_called(name) else {
            return Err(Error::invalid(format_args!(
                "there is no time zone \"{name}\" here: \
                 give an IANA name, such as Europe/Berlin, and install tzdata"
            )));
        };
        Ok(Self { name: rules.iana_name().unwrap_or(name).into(), rules })
    }

    /// The zone that `date` would use.
    pub fn of_process() -> Result<Self> {
        let (name, rules) = sys::time_zone().map_err(Error::invalid)?;
        Ok(Self { name, rules })
    }

    /// The zone of a process that has no `TZ`.
    pub fn of_host() -> Result<Self> {
        let (name, rules) = sys::zone_of_host().map_err(Error::invalid)?;
        Ok(Self { name, rules })
    }

    /// The zone that `TZ`, or a `variable` like it, means by this value.
    pub fn in_variable(variable: &str, value: &str) -> Result<Self> {
        let (name, rules) =
            sys::zone_in_variable(variable, value.as_ref()).map_err(Error::invalid)?;
        Ok(Self { name, rules })
    }

    /// What [`named`](Self::named) takes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its offsets from UTC.
    pub fn rules(&self) -> &TimeZone {
        &self.rules
    }

    /// cronie starts a crontab's jobs in its `CRON_TZ`, and leaves their `TZ` as it is.
    pub(crate) fn check_against_cron(&self, edges: &[Edges], now: Timestamp) -> Result<()> {
        let Some(value) = std::env::var_os("CRON_TZ").filter(|value| !value.is_empty()) else {
            return Ok(());
        };
        let (name, rules) = sys::zone_in_variable("CRON_TZ", &value).map_err(Error::invalid)?;
        if edges.iter().all(|edges| edges.agree_all_year(now, &self.rules, &rules)) {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "CRON_TZ is {name}, but this process's time zone is {}: \
             set zone to the one that cron uses, as in --zone {name}",
            self.name
        )))
    }
}

//! Whether a run's period is still to be had.

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::period::Edges;
use crate::model::clock::to_the_millisecond;
use crate::model::json;
use crate::text::format_time;
use crate::{Error, Options, Record, Result, State, sys};

const FURTHEST_AT: SignedDuration = SignedDuration::from_mins(5);
const WORST_CLOCK: SignedDuration = SignedDuration::from_hours(24);
const SEASON: SignedDuration = SignedDuration::from_hours(91 * 24);
/// Two zones may agree on a few edges and still differ: this is more than a day of hourly ones.
const EDGES_COMPARED: usize = 30;

/// The period that a run asks for.
pub struct WantedPeriod {
    edges: Edges,
    zone: TimeZone,
    instant: Timestamp,
    arrival: Timestamp,
    retry_failed: bool,
}

/// The latest period that a run has used up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UsedPeriod {
    /// The instant that picked it.
    pub at: Timestamp,
    zone: String,
    /// The zone's seconds east of UTC at that instant. Not every zone has a name.
    offset: i32,
    /// The start of its run, which tells that run from any other.
    #[serde(serialize_with = "json::time")]
    pub started: Option<Timestamp>,
    pub status: State,
}

impl UsedPeriod {
    pub fn ended(self, status: State) -> Self {
        Self { status, ..self }
    }
}

impl WantedPeriod {
    /// Reads the clock, so it is called on arrival and before any wait.
    pub fn of(options: &Options) -> Result<Option<Self>> {
        let Some(period) = &options.once_per else { return Ok(None) };
        let (edges, arrival) = (period.edges()?, options.clock.now());
        let instant = to_the_millisecond(options.at.unwrap_or(arrival + edges.lead()));
        if instant > arrival + FURTHEST_AT {
            return Err(Error::invalid(format_args!(
                "at is {}, which is more than five minutes from now",
                format_time(instant)
            )));
        }
        let (zone, retry_failed) = (options.clock.zone(), options.retries_failed());
        Ok(Some(Self { edges, zone, instant, arrival, retry_failed }))
    }

    /// Whether only a bad clock can have stored this. It must not stop the job for years.
    pub fn is_implausible(&self, used: &UsedPeriod, store_time: Timestamp) -> bool {
        used.at.duration_since(self.arrival.max(store_time)) > WORST_CLOCK
    }

    /// `latest` is the job's record, which says crashed if its run has.
    pub fn is_too_soon(&self, name: &str, used: &UsedPeriod, latest: &Record) -> Result<bool> {
        self.check_zone(name, used)?;
        if self.has_edge_between(used.at, self.instant) {
            return Ok(false);
        }
        let ending = match used.status {
            State::Running if latest.started == used.started => latest.status,
            State::Running => State::Crashed,
            ending => ending,
        };
        // Until another run has started, a success since can only be that run's own checkpoint.
        let is_made_good = latest.started != used.started && latest.last_success > used.started;
        let is_retry = self.retry_failed
            && matches!(ending, State::Failed | State::Crashed)
            && !is_made_good
            && self.includes(used.at);
        Ok(!is_retry)
    }

    /// Whether it is the period that `other` falls in.
    pub fn includes(&self, other: Timestamp) -> bool {
        !self.has_edge_between(self.instant.min(other), self.instant.max(other))
    }

    /// What to store for the run with this record.
    pub fn used_by(&self, record: &Record) -> UsedPeriod {
        let offset = self.zone.to_offset(self.instant);
        UsedPeriod {
            at: self.instant,
            zone: self.zone_name(),
            offset: offset.seconds(),
            started: record.started,
            status: State::Running,
        }
    }

    fn has_edge_between(&self, earlier: Timestamp, later: Timestamp) -> bool {
        self.edges.next_after(earlier, &self.zone).is_some_and(|edge| edge <= later)
    }

    /// Hosts that disagree about the edges would each run once a period.
    fn check_zone(&self, name: &str, used: &UsedPeriod) -> Result<()> {
        let edges = |offset: Offset| {
            let next = move |time: &Timestamp| self.edges.next_after(*time, &offset.to_time_zone());
            std::iter::successors(Some(used.at), next).take(EDGES_COMPARED)
        };
        let agrees = |time: Timestamp, theirs: Offset| {
            let ours = self.zone.to_offset(time);
            ours == theirs || edges(ours).eq(edges(theirs))
        };
        // Two zones may agree in winter and part in summer.
        let agrees_all_year = |theirs: TimeZone| {
            let mut seasons = (1..4).filter_map(|n| used.at.checked_add(SEASON * n).ok());
            seasons.all(|time| agrees(time, theirs.to_offset(time)))
        };
        let is_another = used.zone != self.zone_name();
        let named = is_another.then(|| sys::without_forks(|| TimeZone::get(&used.zone).ok()));
        if Offset::from_seconds(used.offset).map_or(true, |theirs| agrees(used.at, theirs))
            && named.flatten().is_none_or(agrees_all_year)
        {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "the periods of \"{name}\" are counted in the time zone {}, and here it is {}: \
             give every host the same TZ, or use `joblock forget` to start again in this one",
            used.zone,
            self.zone_name()
        )))
    }

    fn zone_name(&self) -> String {
        match self.zone.iana_name() {
            Some(name) => name.to_owned(),
            None => format!("UTC{}", self.zone.to_offset(self.instant)),
        }
    }
}

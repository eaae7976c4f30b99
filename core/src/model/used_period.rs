//! Whether a run's period is still to be had.

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::options::spelling::spelled;
use super::period::Edges;
use super::zone::Zone;
use crate::model::clock::to_the_millisecond;
use crate::model::json;
use crate::text::{age, format_time};
use crate::{Error, Options, Record, Result, State};

const FURTHEST_AT: SignedDuration = SignedDuration::from_mins(5);
const WORST_CLOCK: SignedDuration = SignedDuration::from_hours(24);
/// A period that starts this long after it was stored, by the store's clock, had a fast clock.
const FAST_CLOCK: SignedDuration = SignedDuration::from_mins(10);

/// The period that a run asks for.
pub struct WantedPeriod {
    edges: Edges,
    zone: Zone,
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
    /// When it ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    until: Option<Timestamp>,
}

impl UsedPeriod {
    pub fn ended(self, status: State) -> Self {
        Self { status, ..self }
    }

    /// When it ends, unless the clock that picked it was fast.
    pub fn end(&self) -> Option<Timestamp> {
        let lead = self.at.duration_since(self.started?);
        self.until.filter(|_| lead <= FAST_CLOCK)
    }

    /// How its run has ended. `latest` is the job's record, which says crashed if its run has.
    fn ending(&self, latest: &Record) -> State {
        match self.status {
            State::Running if latest.started == self.started => latest.status,
            State::Running => State::Crashed,
            ending => ending,
        }
    }

    /// Whether its run failed or crashed, and none has succeeded since.
    pub fn has_failed(&self, latest: &Record) -> bool {
        // Until another run has started, a success since can only be that run's own checkpoint.
        let is_made_good = latest.started != self.started && latest.last_success > self.started;
        matches!(self.ending(latest), State::Failed | State::Crashed) && !is_made_good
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
                "{} is {}, which is more than five minutes from now",
                spelled("[at]"),
                format_time(instant)
            )));
        }
        let zone = options.zone_for(std::slice::from_ref(&edges))?;
        let retry_failed = options.retries_failed();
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
        self.check_clock(name, used)?;
        let is_retry = self.retry_failed && used.has_failed(latest) && self.includes(used.at);
        Ok(!is_retry)
    }

    /// Whether it is the period that `other` falls in.
    pub fn includes(&self, other: Timestamp) -> bool {
        !self.has_edge_between(self.instant.min(other), self.instant.max(other))
    }

    /// What to store for the run with this record.
    pub fn used_by(&self, record: &Record) -> UsedPeriod {
        let offset = self.zone.rules().to_offset(self.instant);
        UsedPeriod {
            at: self.instant,
            zone: self.zone.name().into(),
            offset: offset.seconds(),
            started: record.started,
            status: State::Running,
            until: self.edges.next_after(self.instant, self.zone.rules()),
        }
    }

    fn has_edge_between(&self, earlier: Timestamp, later: Timestamp) -> bool {
        self.edges.next_after(earlier, self.zone.rules()).is_some_and(|edge| edge <= later)
    }

    /// A period that has not begun was used by a fast clock. To run all the same would do the work
    /// twice for as long as that clock stays fast, and to be refused would tell nobody.
    fn check_clock(&self, name: &str, used: &UsedPeriod) -> Result<()> {
        let lead = used.at.duration_since(self.arrival);
        if lead <= FAST_CLOCK || self.includes(used.at) {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "\"{name}\" has had its run for {}, which is {} ahead of this host's clock: \
             set every host's clock right, and use `joblock forget` to run it before then",
            format_time(used.at),
            age(lead.unsigned_abs())
        )))
    }

    /// Hosts that disagree about the edges would each run once a period. Once a whole period has
    /// passed unused, no host is left in the other zone.
    fn check_zone(&self, name: &str, used: &UsedPeriod) -> Result<()> {
        let Ok(offset) = Offset::from_seconds(used.offset) else { return Ok(()) };
        let ours = self.zone.rules();
        let theirs = (used.zone != self.zone.name()).then(|| Zone::named(&used.zone).ok());
        let agree_all_year =
            |theirs: Zone| self.edges.agree_all_year(used.at, ours, theirs.rules());
        let agree = self.edges.agree(used.at, ours.to_offset(used.at), offset)
            && theirs.flatten().is_none_or(agree_all_year);
        if agree {
            return Ok(());
        }
        let second_edge = |zone: &TimeZone| {
            let first = self.edges.next_after(used.at, zone)?;
            self.edges.next_after(first, zone)
        };
        let free_from = second_edge(ours).max(second_edge(&offset.to_time_zone()));
        let free_from = free_from.unwrap_or(Timestamp::MAX);
        if self.instant >= free_from {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "the periods of \"{name}\" are counted in the time zone {}, and here it is {}: \
             give every host the same zone, or use `joblock forget` to start again in this one, \
             as it will by itself at {}",
            used.zone,
            self.zone.name(),
            format_time(free_from)
        )))
    }
}

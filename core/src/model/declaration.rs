//! What should have run: a job's stored schedule, and the ticks of it that were missed.

use std::ops::Not;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::clock::to_the_millisecond;
use super::json;
use super::schedule::{Schedule, Timetable};
use super::zone::Zone;
use crate::{Options, Result};

const DEFAULT_GRACE: Duration = Duration::from_secs(300);
const MOST_GAPS: usize = 20;
/// Ticks are counted one by one, so a job that stopped years ago must not have them all counted.
pub const MOST_COUNTED: u32 = 100;

/// The note that a job exists, and of when it should start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    /// When this note was first stored.
    pub declared: Timestamp,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub schedule: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "json::seconds")]
    grace: Option<Duration>,
    /// When this schedule was first stored in this zone. No earlier tick counts.
    pub since: Timestamp,
    /// Those that a start has ended, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
}

/// Ticks in a row that were missed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// The first of them.
    pub first: Timestamp,
    /// How many they were. It stops at 100.
    pub ticks: u32,
    /// The start that ended it, unless there has been none yet.
    pub ended: Option<Timestamp>,
    /// Whether a pause refused runs meanwhile.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub paused: bool,
}

impl Gap {
    /// Whether there may have been more ticks than were counted.
    pub fn is_longer(&self) -> bool {
        self.ticks >= MOST_COUNTED
    }
}

/// What some options say of a job's schedule. `None` leaves a part as it is stored.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct GivenSchedule {
    schedule: Option<Schedule>,
    zone: Option<String>,
    grace: Option<Duration>,
}

impl GivenSchedule {
    pub fn of(options: &Options) -> Result<Self> {
        let edges = options.schedule.as_ref().map(Schedule::edges).transpose()?.unwrap_or_default();
        let needs_zone = !edges.is_empty() || options.zone.is_some();
        let zone = needs_zone.then(|| options.zone_for(&edges)).transpose()?;
        let zone = zone.map(|zone| zone.name().to_owned());
        Ok(Self { schedule: options.schedule.clone(), zone, grace: options.grace })
    }

    /// Whether it is worth a note to a job that has none.
    pub fn declares(&self) -> bool {
        self.grace.is_some() || self.schedule.iter().any(|it| !it.expressions().is_empty())
    }
}

impl Declaration {
    pub fn new(now: Timestamp) -> Self {
        let now = to_the_millisecond(now);
        let (schedule, gaps) = Default::default();
        Self { declared: now, schedule, zone: None, grace: None, since: now, gaps }
    }

    /// This declaration with what is `given` in place of its own.
    pub fn with(self, given: &GivenSchedule, now: Timestamp) -> Self {
        let schedule = given.schedule.as_ref().map_or(&self.schedule[..], Schedule::expressions);
        let zone = given.zone.clone().or(self.zone.clone());
        let has_same_ticks = zone == self.zone
            && schedule.len() == self.schedule.len()
            && schedule.iter().all(|expression| self.schedule.contains(expression));
        let grace = given.grace.or(self.grace);
        if has_same_ticks {
            return Self { grace, ..self };
        }
        Self { schedule: schedule.to_vec(), zone, grace, since: to_the_millisecond(now), ..self }
    }

    /// A start that was taken back may have noted the same gap already.
    pub fn with_gap(mut self, gap: Gap) -> Self {
        self.gaps.retain(|older| older.first != gap.first);
        self.gaps.push(gap);
        self.gaps.drain(..self.gaps.len().saturating_sub(MOST_GAPS));
        self
    }

    pub fn grace(&self) -> Duration {
        self.grace.unwrap_or(DEFAULT_GRACE)
    }

    /// `None` if there is no schedule.
    pub fn timetable(&self) -> Result<Option<Timetable>> {
        if self.schedule.is_empty() {
            return Ok(None);
        }
        let zone = Zone::named(self.zone.as_deref().unwrap_or("UTC"))?;
        Timetable::new(&self.schedule.iter().collect(), zone).map(Some)
    }

    /// The ticks that are missed by `now`, if those up to `accounted` are not.
    pub fn missed(
        &self,
        timetable: &Timetable,
        accounted: Option<Timestamp>,
        now: Timestamp,
    ) -> impl Iterator<Item = Timestamp> {
        let too_late = now.checked_sub(self.grace()).unwrap_or(Timestamp::MIN);
        let ticks = timetable.ticks_after(self.since.max(accounted.unwrap_or(self.since)));
        ticks.take_while(move |&tick| tick < too_late).take(MOST_COUNTED as usize)
    }

    /// Likewise, as a gap that has not ended.
    pub fn gap(&self, accounted: Option<Timestamp>, now: Timestamp) -> Option<Gap> {
        let timetable = self.timetable().ok()??;
        let mut ticks = self.missed(&timetable, accounted, now);
        let first = ticks.next()?;
        Some(Gap { first, ticks: 1 + ticks.count() as u32, ended: None, paused: false })
    }
}

//! What a status says of a job's schedule.

use jiff::Timestamp;

use super::Status;
use crate::model::declaration::Gap;
use crate::model::schedule::Timetable;

impl Status {
    /// The job's schedule in its zone, unless it has none or that cannot be read.
    #[doc(hidden)]
    pub fn timetable(&self) -> Option<Timetable> {
        self.declaration.as_ref()?.timetable().ok()?
    }

    /// The ticks that are missed now, even if a pause holds the alert back.
    #[doc(hidden)]
    pub fn gap(&self) -> Option<Gap> {
        self.missed_since?;
        let gap = self.declaration.as_ref()?.gap(self.accounted, self.now)?;
        Some(Gap { paused: self.held_back > 0, ..gap })
    }

    /// The last 20 times that ticks were missed before a start came, oldest first.
    #[doc(hidden)]
    pub fn past_gaps(&self) -> &[Gap] {
        self.declaration.as_ref().map_or(&[], |declaration| &declaration.gaps)
    }

    /// Whether a job that never runs would get an alert.
    #[doc(hidden)]
    pub fn is_expected(&self) -> bool {
        self.declaration.is_some() && (!self.schedule.is_empty() || self.overdue_after.is_some())
    }

    /// The time of the look, by the store's clock.
    #[doc(hidden)]
    pub fn now(&self) -> Timestamp {
        self.now
    }
}

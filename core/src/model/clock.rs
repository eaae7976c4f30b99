//! The caller's clock and time zone, which unit tests replace.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::zone::Zone;
use crate::Result;

#[derive(Clone, Default)]
pub enum Clock {
    #[default]
    System,
    /// Stands still until somebody sleeps on it or sets it.
    #[cfg(test)]
    Fake(std::sync::Arc<std::sync::Mutex<Timestamp>>, Zone),
}

/// Measures elapsed time, whatever is done to the system's date.
pub enum Stopwatch {
    System(Instant),
    #[cfg(test)]
    Fake(Clock, Timestamp),
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        match self {
            Self::System => Timestamp::now(),
            #[cfg(test)]
            Self::Fake(time, _) => *time.lock().unwrap(),
        }
    }

    pub fn zone(&self) -> Result<Zone> {
        match self {
            Self::System => Zone::of_process(),
            #[cfg(test)]
            Self::Fake(_, zone) => Ok(zone.clone()),
        }
    }

    pub fn sleep(&self, duration: Duration) {
        match self {
            Self::System => std::thread::sleep(duration),
            #[cfg(test)]
            Self::Fake(time, _) => *time.lock().unwrap() += duration,
        }
    }

    pub fn stopwatch(&self) -> Stopwatch {
        match self {
            Self::System => Stopwatch::System(Instant::now()),
            #[cfg(test)]
            Self::Fake(..) => Stopwatch::Fake(self.clone(), self.now()),
        }
    }
}

#[cfg(test)]
impl Clock {
    pub fn fake(time: &str, zone: &str) -> Self {
        let time = std::sync::Mutex::new(time.parse().unwrap());
        Self::Fake(time.into(), Zone::named(zone).unwrap())
    }

    pub fn set(&self, now: Timestamp) {
        let Self::Fake(time, _) = self else { panic!("the system's clock cannot be set") };
        *time.lock().unwrap() = now;
    }
}

impl Stopwatch {
    pub fn elapsed(&self) -> Duration {
        match self {
            Self::System(start) => start.elapsed(),
            #[cfg(test)]
            Self::Fake(clock, start) => clock.now().duration_since(*start).unsigned_abs(),
        }
    }
}

/// `time` cut to what a store keeps, so that it equals itself when it is read back.
pub fn to_the_millisecond(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}

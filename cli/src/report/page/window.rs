//! The stretch of time that the page is about: where a time falls in it, and how it is written.

use std::time::Duration;

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp};
use joblock::host::{Zone, age};

/// The width of a timeline in its own units, so that a day has one for each minute.
pub const COLUMNS: usize = 1440;
const SHORTEST: SignedDuration = SignedDuration::from_secs(1);
const LONGEST: SignedDuration = SignedDuration::from_hours(5 * 365 * 24);
const MOST_GRID_LINES: i32 = 8;
const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const YEAR: i64 = 365 * DAY;
/// What may lie between two lines of the grid: a unit in seconds, and its multiples.
const STEPS: [(i64, &[i64]); 4] = [
    (1, &[1, 2, 5, 10, 15, 30]),
    (MINUTE, &[1, 2, 5, 10, 15, 30]),
    (HOUR, &[1, 2, 3, 6, 12]),
    (DAY, &[1, 2, 7, 14, 28, 91, 365]),
];

pub struct Window {
    pub from: Timestamp,
    /// The time of the look, by the store's clock.
    pub to: Timestamp,
    zone: Zone,
}

impl Window {
    pub fn new(from: Timestamp, to: Timestamp, zone: Zone) -> Self {
        Self { from: from.clamp(to - LONGEST, to - SHORTEST), to, zone }
    }

    pub fn length(&self) -> SignedDuration {
        self.to.duration_since(self.from)
    }

    pub fn zone_name(&self) -> &str {
        self.zone.name()
    }

    /// A time outside the window is at its edge.
    pub fn column(&self, time: Timestamp) -> usize {
        let share = time.duration_since(self.from).div_duration_f64(self.length());
        (share.clamp(0.0, 1.0) * COLUMNS as f64).round() as usize
    }

    /// `Tue 29 Dec 02:00`, with the year if it is another.
    pub fn show(&self, time: Timestamp) -> String {
        let local = self.local(time);
        if local.year() != self.local(self.to).year() {
            return self.show_with_year(time);
        }
        local.strftime("%a %-d %b %H:%M").to_string()
    }

    pub fn show_with_year(&self, time: Timestamp) -> String {
        self.local(time).strftime("%a %-d %b %Y %H:%M").to_string()
    }

    /// `5h 3m ago` or `in 20m`.
    pub fn distance(&self, time: Timestamp) -> String {
        let seconds = time.duration_since(self.to).as_secs().unsigned_abs();
        let length = match seconds / 60 {
            0 => format!("{seconds}s"),
            minutes => brief(Duration::from_mins(minutes)),
        };
        if time > self.to { format!("in {length}") } else { format!("{length} ago") }
    }

    /// Round times of the wall clock, each with its label.
    pub fn grid(&self) -> Vec<(Timestamp, String)> {
        let seconds = STEPS.into_iter().flat_map(|(unit, all)| all.iter().map(move |n| n * unit));
        let mut steps = seconds.map(SignedDuration::from_secs);
        let step = steps.find(|step| *step * MOST_GRID_LINES >= self.length()).unwrap_or(LONGEST);
        let start = self.local(self.from);
        let midnight = start.date().to_datetime(Time::midnight());
        let passed = start.duration_since(midnight).as_secs() / step.as_secs();
        let first = midnight + step * passed as i32;
        let mut lines = Vec::new();
        for local in std::iter::successors(Some(first), |local| local.checked_add(step).ok()) {
            let time = self.zone.rules().to_timestamp(local).unwrap_or(self.to);
            if time >= self.to {
                break;
            }
            // A time that the clocks skip in spring has no place.
            if time > self.from && self.local(time) == local {
                lines.push((time, label(local, step)));
            }
        }
        lines
    }

    fn local(&self, time: Timestamp) -> DateTime {
        self.zone.rules().to_datetime(time)
    }
}

/// Like [`age`], without a smaller unit that is zero: `10m`, `2d`.
pub fn brief(duration: Duration) -> String {
    let text = age(duration);
    text.split_once(" 0").map_or(text.as_str(), |(larger, _)| larger).to_owned()
}

/// A column as a share of the width, for what must not be stretched with it.
pub fn percent(column: usize) -> String {
    format!("{:.1}%", 100.0 * column as f64 / COLUMNS as f64)
}

fn label(time: DateTime, step: SignedDuration) -> String {
    let format = match step.as_secs() {
        ..MINUTE => "%H:%M:%S",
        MINUTE..DAY if time.time() != Time::midnight() => "%H:%M",
        MINUTE..DAY => "%a %-d",
        DAY..YEAR => "%-d %b",
        _ => "%b %Y",
    };
    time.strftime(format).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(from: &str, to: &str) -> String {
        let zone = Zone::named("Europe/Berlin").unwrap();
        let grid = Window::new(from.parse().unwrap(), to.parse().unwrap(), zone).grid();
        grid.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn the_grid_follows_the_wall_clock() {
        assert_eq!(
            labels("2026-03-28T07:10+01", "2026-03-29T08:10+02"),
            "09:00, 12:00, 15:00, 18:00, 21:00, Sun 29, 03:00, 06:00"
        );
        assert_eq!(
            labels("2026-03-29T00:30+01", "2026-03-29T06:00+02"),
            "01:00, 03:00, 04:00, 05:00"
        );
        assert_eq!(
            labels("2026-01-01T12:00Z", "2026-01-31T12:00Z"),
            "8 Jan, 15 Jan, 22 Jan, 29 Jan"
        );
    }
}

//! Where one period ends and the next begins.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::civil::{DateTime, Time};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::text;

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const DAY: SignedDuration = SignedDuration::from_hours(24);
pub const LONGEST_LEAD: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_PERIOD: SignedDuration = SignedDuration::from_hours(366 * 24);
/// Periods of several days are counted from this Monday, so that a week is a calendar's.
const FIRST_MONDAY: DateTime = jiff::civil::datetime(1970, 1, 5, 0, 0, 0, 0);
const SEASON: SignedDuration = SignedDuration::from_hours(91 * 24);
/// Two zones may agree on a few edges and still differ: this is more than a day of hourly ones.
const EDGES_COMPARED: usize = 30;

pub enum Edges {
    Every(SignedDuration),
    /// To Debian's cron a job is at a `fixed_time` unless its minute or hour starts with `*`.
    Expression {
        cron: Box<Cron>,
        fixed_time: bool,
    },
}

impl Edges {
    pub fn every(length: Duration) -> Result<Self, String> {
        let whole_milliseconds = length.subsec_nanos().is_multiple_of(1_000_000);
        match SignedDuration::try_from(length) {
            Ok(length)
                if whole_milliseconds
                    && DAY.as_nanos().checked_rem(length.as_nanos()) == Some(0) =>
            {
                Ok(Self::Every(length))
            }
            Ok(length) if length > LONGEST_PERIOD => Err("a period is at most 366 days".into()),
            Ok(days) if days > DAY && days.as_nanos() % DAY.as_nanos() == 0 => {
                Ok(Self::Every(days))
            }
            Ok(_) => Err(format!("{} does not divide a day", text::age(length))),
            Err(_) => Err("a period must end".into()),
        }
    }

    pub fn of_expression(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let fields: Vec<_> = text.split_whitespace().collect();
        let is_starred = |index: usize| fields.get(index).is_some_and(|it| it.starts_with('*'));
        // As in cron, a day must match both of its fields if either is starred, and else only one.
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .dom_and_dow(is_starred(2) || is_starred(4));
        let cron = parser
            .build()
            .parse(text)
            .map_err(|cause| format!("\"{text}\" is not a cron expression ({cause})"))?;
        let fixed_time = !(is_starred(0) || is_starred(1) || text.eq_ignore_ascii_case("@hourly"));
        let edges = Self::Expression { cron: cron.into(), fixed_time };
        match edges.next_after(Timestamp::UNIX_EPOCH, &TimeZone::UTC) {
            Some(_) => Ok(edges),
            None => Err(format!("\"{text}\" names a day that never comes")),
        }
    }

    /// How long before an edge a launcher may fire, and still mean the period that begins there.
    pub fn lead(&self) -> SignedDuration {
        match self {
            Self::Every(length) => LONGEST_LEAD.min(*length / 10),
            Self::Expression { .. } => LONGEST_LEAD,
        }
    }

    /// The first edge that is later than `time`.
    pub fn next_after(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match self {
            Self::Every(length) if *length <= HOUR => next_in_real_time(*length, time, zone),
            Self::Expression { fixed_time: false, .. } => self.next_shown(time, zone),
            _ => self.next_reached(time, zone),
        }
    }

    /// Whether two offsets from UTC give the same edges after `time`.
    pub fn agree(&self, time: Timestamp, ours: Offset, theirs: Offset) -> bool {
        let edges = |offset: Offset| {
            let next = move |time: &Timestamp| self.next_after(*time, &offset.to_time_zone());
            std::iter::successors(Some(time), next).take(EDGES_COMPARED)
        };
        ours == theirs || edges(ours).eq(edges(theirs))
    }

    /// Two zones may agree in winter and part in summer.
    pub fn agree_all_year(&self, time: Timestamp, ours: &TimeZone, theirs: &TimeZone) -> bool {
        let mut seasons = (0..4).filter_map(|n| time.checked_add(SEASON * n).ok());
        seasons.all(|time| self.agree(time, ours.to_offset(time), theirs.to_offset(time)))
    }

    /// The next time that the wall clock shows a tick: never for one that it skips in spring, and
    /// twice for one that it repeats in autumn.
    fn next_shown(&self, mut time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let mut offset = zone.to_offset(time);
        for change in zone.following(time) {
            let tick = offset.to_timestamp(self.tick_after(offset.to_datetime(time))?).ok()?;
            if tick < change.timestamp() {
                return Some(tick);
            }
            (time, offset) = (change.timestamp() - SignedDuration::from_secs(1), change.offset());
        }
        offset.to_timestamp(self.tick_after(offset.to_datetime(time))?).ok()
    }

    /// The next time that the wall clock first reaches or passes a tick.
    fn next_reached(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let mut tick = zone.to_datetime(time);
        loop {
            tick = self.tick_after(tick)?;
            let reached = match zone.to_ambiguous_timestamp(tick).offset() {
                AmbiguousOffset::Gap { after, .. } => {
                    zone.following(after.to_timestamp(tick).ok()?).next()?.timestamp()
                }
                _ => zone.to_ambiguous_timestamp(tick).earlier().ok()?,
            };
            if reached > time {
                return Some(reached);
            }
        }
    }

    /// The next tick on a wall clock that nobody changes.
    fn tick_after(&self, time: DateTime) -> Option<DateTime> {
        match self {
            Self::Every(length) => {
                let midnight = time.date().to_datetime(Time::midnight());
                let start = if *length > DAY { FIRST_MONDAY } else { midnight };
                start.checked_add(next_multiple(*length, time.duration_since(start))).ok()
            }
            Self::Expression { cron, .. } => {
                let whole_second = time.with().subsec_nanosecond(0).build().ok()?;
                cron.find_next_occurrence(&whole_second, false).ok()
            }
        }
    }
}

fn next_in_real_time(
    length: SignedDuration,
    time: Timestamp,
    zone: &TimeZone,
) -> Option<Timestamp> {
    let today = time.to_zoned_datetime(zone.clone()).start_of_day().ok()?;
    let (start, end) = (today.timestamp(), today.tomorrow().ok()?.start_of_day().ok()?.timestamp());
    Some(start.checked_add(next_multiple(length, time.duration_since(start))).ok()?.min(end))
}

fn next_multiple(length: SignedDuration, passed: SignedDuration) -> SignedDuration {
    SignedDuration::from_nanos_i128((passed.as_nanos() / length.as_nanos() + 1) * length.as_nanos())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Period;

    /// The next edges, as the day, the local time and the offset.
    fn edges(period: &str, zone: &str, start: &str, count: usize) -> Vec<String> {
        let (edges, zone) = (Period::from(period).edges().unwrap(), TimeZone::get(zone).unwrap());
        std::iter::successors(start.parse().ok(), |&time| edges.next_after(time, &zone))
            .skip(1)
            .take(count)
            .map(|time| time.to_zoned_datetime(zone.clone()).strftime("%d %H:%M%:::z").to_string())
            .collect()
    }

    #[test]
    fn the_hour_that_repeats_in_autumn() {
        let autumn = |period, count| edges(period, "Europe/Berlin", "2026-10-25T01:45+02", count);
        for period in ["1h", "@hourly", "0 * * * *"] {
            assert_eq!(autumn(period, 3), ["25 02:00+02", "25 02:00+01", "25 03:00+01"]);
        }
        assert_eq!(autumn("2h", 2), ["25 02:00+02", "25 04:00+01"]);
        assert_eq!(autumn("30 2,3 * * *", 3), ["25 02:30+02", "25 03:30+01", "26 02:30+01"]);
        assert_eq!(autumn("*/30 2 * * *", 4)[1..], ["25 02:30+02", "25 02:00+01", "25 02:30+01"]);
    }

    #[test]
    fn the_hour_that_is_skipped_in_spring() {
        let spring = |period| edges(period, "Europe/Berlin", "2026-03-29T01:45+01", 2);
        assert_eq!(spring("1h"), ["29 03:00+02", "29 04:00+02"]);
        assert_eq!(spring("2h"), ["29 03:00+02", "29 04:00+02"]);
        assert_eq!(spring("30 2 * * *"), ["29 03:00+02", "30 02:30+02"]);
        assert_eq!(spring("*/30 2 * * *"), ["30 02:00+02", "30 02:30+02"]);
    }

    #[test]
    fn durations_are_aligned_to_the_local_day() {
        let india = |period| edges(period, "Asia/Kolkata", "2026-01-01T23:10+05:30", 2);
        assert_eq!(india("1h"), ["02 00:00+05:30", "02 01:00+05:30"]);
        assert_eq!(india("45m"), ["01 23:15+05:30", "02 00:00+05:30"]);
        assert_eq!(india("1d"), ["02 00:00+05:30", "03 00:00+05:30"]);
    }

    #[test]
    fn whole_days_begin_at_midnight_and_weeks_on_monday() {
        let spring = |period| edges(period, "Europe/Berlin", "2026-03-22T12:00+01", 3);
        assert_eq!(spring("1w"), ["23 00:00+01", "30 00:00+02", "06 00:00+02"]);
        assert_eq!(spring("3d"), ["24 00:00+01", "27 00:00+01", "30 00:00+02"]);
    }

    #[test]
    fn days_are_matched_as_cron_matches_them() {
        let days = |period| edges(period, "UTC", "2026-01-01T12:00Z", 2);
        assert_eq!(days("0 0 3 * MON"), ["03 00:00+00", "05 00:00+00"]);
        assert_eq!(days("0 0 */2 * 1"), ["05 00:00+00", "19 00:00+00"]);
        assert_eq!(days(" @weekly\r\n"), days("0\t0  * * 7"));
    }

    #[test]
    fn a_bad_period_shows_a_good_one() {
        for period in [
            "7m",
            "0",
            "36h",
            "400d",
            "inf",
            "1M",
            "",
            "* * *",
            "61 * * * *",
            "0 0 30 2 *",
            "@reboot",
        ] {
            let error = Period::from(period).edges().err().expect(period);
            assert!(error.to_string().contains("like 5m"), "{period}: {error}");
        }
    }
}

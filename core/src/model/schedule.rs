//! When something starts a job: cron expressions, and their ticks.

use jiff::Timestamp;

use super::period::Edges;
use super::zone::Zone;
use crate::{Error, Period, Result};

/// A schedule shares a note, and its few thousand bytes, with the ticks that were missed.
const LONGEST: usize = 1500;
/// More than a day of the most frequent ticks, and more than a year of daily ones.
const TICKS_TRIED: usize = 1500;
const NONE: &str = "none";

/// What [`schedule`](crate::Options::schedule) takes: a cron expression, a list of them, or text
/// that has several with `;` between them. `"none"` and an empty list are no schedule.
///
/// A bad expression is an error when the lock is asked for, or the job declared.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Schedule(Vec<String>);

impl<T: AsRef<str>> FromIterator<T> for Schedule {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut expressions = Vec::new();
        for text in texts {
            for piece in text.as_ref().trim().split([';', '\n']) {
                let expression = piece.split_whitespace().collect::<Vec<_>>().join(" ");
                if !expressions.contains(&expression) {
                    expressions.push(expression);
                }
            }
        }
        match &expressions[..] {
            [only] if only.eq_ignore_ascii_case(NONE) => Self::default(),
            _ => Self(expressions),
        }
    }
}

impl From<&str> for Schedule {
    fn from(text: &str) -> Self {
        [text].into()
    }
}

impl From<String> for Schedule {
    fn from(text: String) -> Self {
        [text].into()
    }
}

impl<T: AsRef<str>> From<Vec<T>> for Schedule {
    fn from(texts: Vec<T>) -> Self {
        texts.into_iter().collect()
    }
}

impl<T: AsRef<str>, const N: usize> From<[T; N]> for Schedule {
    fn from(texts: [T; N]) -> Self {
        texts.into_iter().collect()
    }
}

impl Schedule {
    /// Its expressions, each once, with single spaces.
    pub fn expressions(&self) -> &[String] {
        &self.0
    }

    pub(crate) fn edges(&self) -> Result<Vec<Edges>> {
        let length: usize = self.0.iter().map(|expression| expression.len() + 3).sum();
        if length > LONGEST {
            return Err(Error::invalid(format_args!(
                "the schedule is too long: {length} bytes, and the limit is {LONGEST}"
            )));
        }
        let edges: std::result::Result<_, _> =
            self.0.iter().map(|expression| Edges::of_expression(expression)).collect();
        edges.map_err(|problem| {
            Error::invalid(format_args!(
                "{problem}; a schedule is like \"30 2 * * MON-FRI\" or @daily, or else \"{NONE}\""
            ))
        })
    }
}

/// A schedule in its time zone. Daylight saving moves its ticks as it does in Debian's cron.
pub struct Timetable {
    edges: Vec<Edges>,
    zone: Zone,
}

impl Timetable {
    /// An error if one of the expressions is bad.
    pub fn new(schedule: &Schedule, zone: Zone) -> Result<Self> {
        Ok(Self { edges: schedule.edges()?, zone })
    }

    /// The first tick that is later than `time`.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.edges.iter().filter_map(|edges| edges.next_after(time, self.zone.rules())).min()
    }

    /// Every tick that is later than `time`, in order.
    pub fn ticks_after(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(Some(time), |&tick| self.next_after(tick)).skip(1)
    }

    /// Whether another zone gives the same ticks, and the same periods, in every season after `time`.
    pub fn is_the_same_in(&self, other: &Zone, period: Option<&Period>, time: Timestamp) -> bool {
        let periods = period.and_then(|period| period.edges().ok());
        let mut all = self.edges.iter().chain(&periods);
        all.all(|edges| edges.agree_all_year(time, self.zone.rules(), other.rules()))
    }

    /// Whether `once_per` would refuse some runs that start on the ticks after `time`.
    pub fn loses_ticks_to(&self, period: &Period, time: Timestamp) -> Result<bool> {
        let edges = period.edges()?;
        let starts = self.ticks_after(time).take(TICKS_TRIED).map(|tick| tick + edges.lead());
        let starts: Vec<_> = starts.collect();
        let end_of_period = |start| edges.next_after(start, self.zone.rules());
        Ok(starts.windows(2).any(|pair| end_of_period(pair[0]).is_none_or(|end| end > pair[1])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_schedule() {
        let both = Schedule::from(["0 9 * * *", "@daily"]);
        assert_eq!(Schedule::from(" 0\t9  * * * ; @daily;@daily\r\n"), both);
        assert_eq!(Schedule::from("None"), Schedule::default());
    }

    #[test]
    fn a_bad_schedule_shows_a_good_one() {
        for text in ["", "5m", "* * *", "0 0 30 2 *", "@reboot", "none; @daily", "@daily;"] {
            let error = Schedule::from(text).edges().err().expect(text);
            assert!(error.to_string().contains("a schedule is like"), "{text}: {error}");
        }
        let long: Schedule = (0..200).map(|n| format!("{} {} * * *", n % 60, n / 60)).collect();
        assert!(long.edges().err().unwrap().to_string().contains("too long"));
    }

    #[test]
    fn the_ticks_of_several_expressions_are_merged() {
        let zone = Zone::named("Asia/Tokyo").unwrap();
        let timetable = Timetable::new(&"0 9 * * *; 0 9,17 * * *".into(), zone).unwrap();
        let ticks = timetable.ticks_after("2026-01-01T00:00Z".parse().unwrap());
        let ticks: Vec<_> = ticks.take(3).map(|tick| tick.strftime("%d %H").to_string()).collect();
        assert_eq!(ticks, ["01 08", "02 00", "02 08"]);
    }
}

//! Durations, as people type them and as they read them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use crate::{Error, Result};

const EXPECTED: &str =
    "expected zero or more seconds, or a duration like 90s, 5m, 1.5h, 1h30m, 2d, 1w or PT90M";
const CAPITAL_M: &str = "a capital M is a month to some programs: write m for minutes, or use days";

/// Reads seconds, numbers with units, ISO 8601, or `inf`, which is [`Duration::MAX`].
pub fn parse_duration(text: &str) -> Result<Duration> {
    let duration = parse(text)?;
    if has_capital_m(text) { Err(Error::invalid(CAPITAL_M)) } else { Ok(duration) }
}

/// The duration that `option` was given in seconds. Infinity is [`Duration::MAX`].
pub fn seconds(option: &str, value: f64) -> Result<Duration> {
    if value >= 0.0 {
        Ok(Duration::try_from_secs_f64(value).unwrap_or(Duration::MAX))
    } else {
        Err(Error::invalid(format_args!("{option} must be zero or more seconds, not {value}")))
    }
}

/// A duration in its two largest units: `120ms`, `45s`, `5m 3s`, `2d 1h`.
pub fn age(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    match seconds {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m {}s", seconds % 60),
        3600..86_400 => format!("{hours}h {}m", minutes % 60),
        _ => format!("{days}d {}h", hours % 24),
    }
}

fn parse(text: &str) -> Result<Duration> {
    let text = text.trim().to_ascii_lowercase();
    let value = text.parse().ok().or_else(|| with_units(&text)).or_else(|| iso_8601(&text));
    value.and_then(|value| seconds("it", value).ok()).ok_or_else(|| Error::invalid(EXPECTED))
}

/// In ISO 8601 its place says what an `M` means.
fn has_capital_m(text: &str) -> bool {
    !text.trim_start().starts_with(['P', 'p'])
        && text.split(|c: char| !c.is_ascii_alphabetic()).any(|unit| unit == "M")
}

fn with_units(mut text: &str) -> Option<f64> {
    let mut total = None;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let rest = rest.trim_start();
        let (unit, rest) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len()));
        *total.get_or_insert(0.0) += number.parse::<f64>().ok()? * seconds_in(unit)?;
        text = rest.trim_start();
    }
    total
}

fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "ms" => 0.001,
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => 86_400.0,
        "w" | "wk" | "wks" | "week" | "weeks" => 604_800.0,
        _ => return None,
    })
}

/// Months and years have no one length, and are refused.
fn iso_8601(text: &str) -> Option<f64> {
    let span: Span = jiff::fmt::temporal::SpanParser::new().parse_span(text).ok()?;
    Some(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_ninety_minutes() {
        for text in
            ["5400", "5400s", "90m", "1.5h", " 1H 30 MIN\r", "0.0625d", "5400000ms", "PT1H30M"]
        {
            assert_eq!(parse_duration(text).unwrap(), Duration::from_secs(5400), "{text}");
        }
    }

    #[test]
    fn long_durations() {
        for text in ["2w", "2 weeks", "P2W", "p14d"] {
            assert_eq!(parse_duration(text).unwrap(), Duration::from_secs(14 * 86_400), "{text}");
        }
        assert_eq!(parse_duration("inf").unwrap(), Duration::MAX);
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for text in
            ["", "-1", "-5m", "nan", "1h30", "1,5h", "1:30", "h", "5x", "1.2.3s", "P1M", "-PT1S"]
        {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_capital_m_is_refused() {
        assert!(parse_duration("1M").unwrap_err().to_string().contains("month"));
    }

    #[test]
    fn ages_have_two_units() {
        let shown = [0.12, 59.9, 303.0, 3600.0, 176_400.0].map(|s| age(Duration::from_secs_f64(s)));
        assert_eq!(shown, ["120ms", "59s", "5m 3s", "1h 0m", "2d 1h"]);
    }
}

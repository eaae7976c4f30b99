//! Durations as people type them.

use std::time::Duration;

const EXPECTED: &str =
    "expected zero or more seconds, or a duration like 90s, 5m, 1.5h, 1h30m or 2d";

pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_ascii_lowercase();
    let seconds = text.parse().ok().or_else(|| with_units(&text));
    seconds
        .and_then(|seconds| joblock::host::seconds("a duration", seconds).ok())
        .ok_or(EXPECTED.into())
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
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_ninety_minutes() {
        for text in
            ["5400", "5400s", "90m", "1.5h", "1h30m", " 1H 30 min\r", "0.0625d", "5400000ms"]
        {
            assert_eq!(parse(text), Ok(Duration::from_secs(5400)), "{text}");
        }
        assert_eq!(parse("inf"), Ok(Duration::MAX));
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for text in ["", "-1", "-5m", "nan", "1h30", "1,5h", "1:30", "h", "5x", "1.2.3s"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}

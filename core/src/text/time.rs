//! Times, as people type them and as records spell them.

use jiff::fmt::temporal::DateTimePrinter;
use jiff::{Timestamp, civil};

use crate::{Error, Result, sys};

/// A time as records spell it: UTC, to the millisecond.
pub fn format_time(time: Timestamp) -> String {
    DateTimePrinter::new().precision(Some(3)).timestamp_to_string(&time)
}

/// Reads ISO 8601, as local time if it has no offset, or Unix seconds.
pub fn parse_time(text: &str) -> Result<Timestamp> {
    let text = text.trim();
    let time = match text.trim_start_matches('@').parse::<f64>() {
        // Fewer than ten digits are more likely a date, and more are milliseconds.
        Ok(seconds) if (1e9..1e10).contains(&seconds) => {
            Timestamp::from_millisecond((seconds * 1e3) as i64).ok()
        }
        Ok(_) => None,
        Err(_) => match (text.parse(), text.parse()) {
            (Ok(time), _) => Some(time),
            (_, Ok(local)) => in_local_zone(local)?,
            _ => None,
        },
    };
    time.ok_or_else(|| {
        Error::invalid("expected a time like 2026-01-31T02:30:00Z, or ten digits of Unix seconds")
    })
}

fn in_local_zone(time: civil::DateTime) -> Result<Option<Timestamp>> {
    let (_, zone) = sys::time_zone().map_err(Error::invalid)?;
    Ok(zone.to_timestamp(time).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_time() {
        for text in ["2024-01-02T10:04:05+07:00", " 2024-01-02 03:04:05Z\r", "1704164645"] {
            assert_eq!(format_time(parse_time(text).unwrap()), "2024-01-02T03:04:05.000Z");
        }
        for text in ["", "20240102", "1704164645000", "02/01/2024", "nan"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}

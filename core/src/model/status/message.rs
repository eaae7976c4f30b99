//! Telling a refused run why.

use jiff::Timestamp;

use super::{Refusal, Status};
use crate::model::options::spelling::spelled;
use crate::text::{age, format_time, printable};

impl Status {
    /// The line that tells a refused run why: who holds the lock and since when, who paused the
    /// job, or that it has had its period.
    pub fn busy_message(&self) -> String {
        let reason = match self.refusal {
            Some(Refusal::Paused) => self.pause_message(),
            Some(Refusal::TooSoon) if self.follows_failed_period() => spelled(
                "has already had its run in this period, and that run failed: \
                 to try again in the same period, use [retry_failed]",
            ),
            Some(Refusal::TooSoon) => format!(
                "has already had its run in this period{}",
                self.started
                    .map(|time| format!(" (last {})", self.start(time)))
                    .unwrap_or_default()
            ),
            Some(Refusal::Busy) | None => format!("is already running ({})", self.holder_message()),
        };
        printable(&format!("\"{}\" {reason}", self.name)).into_owned()
    }

    fn holder_message(&self) -> String {
        let mut message = match (self.pid, &self.host) {
            (Some(pid), Some(host)) => format!("pid {pid} on {host}"),
            (Some(pid), None) => format!("pid {pid}"),
            (None, _) => "holder unknown".into(),
        };
        if !self.holders.is_empty() {
            let holders: Vec<_> = self.holders.iter().map(|pid| format!("pid {pid}")).collect();
            message = format!("{} kept the lock of {message}", holders.join(" and "));
        }
        if let Some(time) = self.started {
            message += &format!(", {}", self.start(time));
        }
        message
    }

    fn pause_message(&self) -> String {
        let end = self.paused_until.map_or("it is resumed".into(), format_time);
        let by = self.paused_by.as_deref().unwrap_or_default();
        let reason = self.pause_reason.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
        format!("is paused until {end} (by {by}{reason})")
    }

    fn start(&self, time: Timestamp) -> String {
        format!("started {} ago at {}", age(self.age(time)), format_time(time))
    }
}

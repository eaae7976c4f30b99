//! How long each side waits for the other. It all follows from the URL's `failover_after`.

use std::ops::RangeInclusive;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Timing {
    /// The server frees the lock of a host that it has not heard from for this long.
    pub failover_after: Duration,
    /// The holder gives the lock up when the server has been silent for this long. What is left of
    /// `failover_after` is the time that the work has to stop.
    pub patience: Duration,
    /// The server gives up a statement that is blocked for this long, as by a backup that has
    /// locked the table. That costs the record, where waiting on would cost the lock.
    pub statement: Duration,
}

impl Timing {
    pub const DEFAULT: Duration = Duration::from_secs(30);
    /// Servers count in whole seconds, and a third of it must fit TCP's keepalive settings.
    pub const RANGE: RangeInclusive<Duration> = Duration::from_secs(3)..=Duration::from_hours(24);

    pub fn new(failover_after: Duration) -> Self {
        Self { failover_after, patience: failover_after / 3, statement: failover_after / 10 }
    }

    /// Never over a second, as it is also how soon a killed connection is noticed.
    pub fn heartbeat(self) -> Duration {
        Duration::from_secs(1).min(self.failover_after / 30)
    }

    /// The silence may have been our own, in a process that was stopped. So when patience has run
    /// out, the server is asked once more and given this long.
    pub fn last_call(self) -> Duration {
        self.failover_after / 15
    }

    /// How long a holder's work may go on once its session has ended, if nothing tells the holder
    /// so: half of `failover_after` to notice, even for a stopped wrapper, and a tenth to end it.
    pub fn stops_within(self) -> Duration {
        self.failover_after * 3 / 5
    }

    /// How long each of a host's addresses is given to accept the connection.
    pub fn connect(self) -> Duration {
        self.patience * 2 / 5
    }

    /// For a server's setting. It is rounded up, since 0 would mean no limit.
    pub fn whole_seconds(time: Duration) -> u128 {
        time.as_millis().div_ceil(1000)
    }
}

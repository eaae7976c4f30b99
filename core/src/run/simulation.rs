//! Several hosts fire one crontab line, and the real rule decides. No period may be missed, and
//! none run twice.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp, ToSpan};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::model::clock::Clock;
use crate::run::{Acquisition, Job, Purpose, Run};
use crate::store::memory::MemoryStore;
use crate::{Attempt, Options};

const HOSTS: i64 = 5;

#[derive(Clone)]
struct Fleet {
    period: &'static str,
    zone: &'static str,
    /// When cron fires, by each host's own clock.
    ticks: Vec<Timestamp>,
    /// In seconds: between the fastest host's clock and the slowest's, and so on.
    skew: i64,
    store_lag: i64,
    longest_delay: i64,
    job_length: SignedDuration,
}

fn every(period: &'static str, seconds: i64, first: &str, count: usize) -> Fleet {
    let first: Timestamp = first.parse().unwrap();
    Fleet {
        period,
        zone: "UTC",
        ticks: first.series(seconds.seconds()).take(count).collect(),
        skew: 3,
        store_lag: 0,
        longest_delay: 4,
        job_length: SignedDuration::from_millis(200),
    }
}

fn minutely() -> Fleet {
    every("1m", 60, "2026-03-25T00:00Z", 2 * 24 * 60)
}

/// Debian's cron runs a job whose time is skipped right after the change, and one whose time is
/// repeated only the first time.
fn daily(period: &'static str, zone: &'static str, hour: i8, minute: i8) -> Fleet {
    let tick = |day: jiff::civil::Date| {
        let time = day.at(hour, minute, 0, 0).in_tz(zone).unwrap();
        let is_skipped = time.hour() != hour;
        time.timestamp() - if is_skipped { minute.minutes() } else { 0.minutes() }
    };
    let ticks = jiff::civil::date(2026, 1, 1).series(1.day()).take(4 * 365).map(tick).collect();
    Fleet { period, zone, ticks, ..minutely() }
}

impl Fleet {
    /// How many runs each tick got.
    fn runs(&self) -> Vec<u32> {
        let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let mut arrivals = Vec::new();
        for (index, &tick) in self.ticks.iter().enumerate() {
            for host in 0..HOSTS {
                let delay =
                    SignedDuration::from_millis(random.random_range(0..=self.longest_delay * 1000));
                let ahead = SignedDuration::from_millis(self.skew * 1000 * host / (HOSTS - 1));
                arrivals.push((tick + delay - ahead, tick + delay, index));
            }
        }
        arrivals.sort();

        let [host_clock, store_clock] =
            [(); 2].map(|()| Clock::fake("2026-01-01T00:00Z", self.zone));
        let options = Options { clock: host_clock.clone(), ..Options::new().once_per(self.period) };
        let store = MemoryStore::new(&store_clock);
        let job = Job::in_store("job", options, Arc::new(store.clone())).unwrap();
        let mut runs = vec![0; self.ticks.len()];
        let mut running: Option<(Run, Timestamp)> = None;
        for (true_time, host_time, tick) in arrivals {
            host_clock.set(host_time);
            store_clock.set(true_time - self.store_lag.seconds());
            if let Some((run, _)) = running.take_if(|(_, end)| *end <= true_time) {
                run.end().unwrap();
            }
            if let Attempt::Won(run) =
                Acquisition::new(job.clone(), Purpose::Start).unwrap().run().unwrap()
            {
                runs[tick] += 1;
                let overlapped = running.replace((run, true_time + self.job_length));
                assert!(overlapped.is_none());
            }
        }
        runs
    }

    fn assert_one_run_a_tick(&self) {
        let runs = self.runs();
        let wrong: Vec<_> = self.ticks.iter().zip(runs).filter(|(_, runs)| *runs != 1).collect();
        assert_eq!(wrong[..wrong.len().min(5)], [], "{} ticks are wrong", wrong.len());
    }
}

#[test]
fn five_hosts_with_skewed_clocks() {
    minutely().assert_one_run_a_tick();
}

#[test]
fn a_database_clock_that_is_slow() {
    Fleet { store_lag: 3, ..minutely() }.assert_one_run_a_tick();
}

#[test]
fn delays_of_most_of_the_period() {
    Fleet { longest_delay: 50, ..minutely() }.assert_one_run_a_tick();
}

#[test]
fn an_expression_whose_delays_cross_the_hour() {
    let hourly = every("59 * * * *", 3600, "2026-03-01T00:59Z", 245 * 24);
    let fleet = Fleet { longest_delay: 120, ..hourly };
    Fleet { zone: "Europe/Berlin", ..fleet.clone() }.assert_one_run_a_tick();

    // The control: the edges of a plain hour lie among these arrivals.
    assert!(Fleet { period: "1h", ..fleet }.runs().contains(&0));
}

#[test]
fn midnight_in_london() {
    daily("1d", "Europe/London", 0, 0).assert_one_run_a_tick();
}

#[test]
fn half_past_two_in_berlin() {
    for period in ["1d", "30 2 * * *"] {
        daily(period, "Europe/Berlin", 2, 30).assert_one_run_a_tick();
    }
}

/// A tick that finds the lock busy uses nothing up, and nothing catches up afterwards.
#[test]
fn a_job_that_is_longer_than_its_period() {
    let runs = Fleet { job_length: SignedDuration::from_secs(90), ..minutely() }.runs();
    assert!(runs.chunks(2).all(|pair| pair == [1, 0]));
}

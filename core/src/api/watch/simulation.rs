//! A year in the life of many jobs, with late starts, skips, failures, pauses and dead hosts, and five
//! watchers whose deliveries may fail. A model that shares no code with the product says what each
//! pass must tell: no more and no less.

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::Watcher;
use crate::model::clock::Clock;
use crate::model::declaration::GivenSchedule;
use crate::model::notes::Paused;
use crate::model::told::{Change, Policy};
use crate::run::{Acquisition, Job, Purpose, Run, declaration};
use crate::store::Store;
use crate::store::memory::MemoryStore;
use crate::{Alert, Attempt, Options};

const SCHEDULES: usize = 200;
const WATCHERS: usize = 5;
const START: &str = "2026-01-01T00:00:30Z";
const GRACE: SignedDuration = SignedDuration::from_mins(5);
const POLICY: Policy = Policy { failures: 1, remind: Duration::MAX };
/// Santiago changes its clocks at midnight, and Lord Howe by half an hour.
const ZONES: [&str; 6] = [
    "Europe/Berlin",
    "America/New_York",
    "America/Santiago",
    "Australia/Lord_Howe",
    "Asia/Kolkata",
    "UTC",
];

/// A crontab line. Sunday is day 0.
struct Line {
    minute: i8,
    hours: Vec<i8>,
    weekday: Option<i8>,
    day: Option<i8>,
    zone: &'static str,
}

impl Line {
    /// Most are in the small hours of a weekend, when clocks change.
    fn draw(random: &mut TestRng) -> Self {
        let mut hours = vec![random.random_range(0..4)];
        hours.extend(random.random_bool(0.2).then(|| random.random_range(10..19)));
        let (weekday, day) = match random.random_range(0..20) {
            0 => (None, None),
            1..6 => (None, Some(random.random_range(1..32))),
            6..8 => (Some(random.random_range(0..7)), Some(random.random_range(1..32))),
            _ => (Some([0, 0, 6][random.random_range(0..3)]), None),
        };
        let zone = ZONES[random.random_range(0..ZONES.len())];
        Self { minute: random.random_range(0..60), hours, weekday, day, zone }
    }

    fn expression(&self) -> String {
        let field = |value: Option<i8>| value.map_or("*".into(), |value| value.to_string());
        let hours: Vec<_> = self.hours.iter().map(i8::to_string).collect();
        format!("{} {} {} * {}", self.minute, hours.join(","), field(self.day), field(self.weekday))
    }

    /// As Debian's cron does, it fires when the wall clock first shows its time or a later one.
    fn ticks(&self) -> Vec<Timestamp> {
        let zone = TimeZone::get(self.zone).unwrap();
        let is_its_day = |day: &Date| {
            (self.weekday, self.day) == (None, None)
                || self.weekday == Some(day.weekday().to_sunday_zero_offset())
                || self.day == Some(day.day())
        };
        let mut ticks = Vec::new();
        for day in date(2025, 12, 31).series(1.day()).take(366).filter(is_its_day) {
            for &hour in &self.hours {
                let wanted = day.at(hour, self.minute, 0, 0);
                let mut time = zone.to_ambiguous_timestamp(wanted).earlier().unwrap();
                while zone.to_datetime(time) < wanted {
                    time += 1.minute();
                }
                ticks.push(time);
            }
        }
        ticks.retain(|&tick| tick > START.parse().unwrap());
        ticks
    }
}

type Told = (Change, &'static str, Timestamp);

/// What the model knows of one kind of alert.
#[derive(Default)]
struct Story {
    /// Since when it has been there, and whether that has been told.
    open: Option<(Timestamp, bool)>,
    /// The first that came and went untold.
    passed: Option<Timestamp>,
    cleared: Option<Timestamp>,
}

impl Story {
    fn begin(&mut self, since: Timestamp) {
        self.open.get_or_insert((since, false));
    }

    fn end(&mut self) {
        match self.open.take() {
            Some((since, true)) => self.cleared = Some(since),
            Some((since, false)) => self.passed = self.passed.or(Some(since)),
            None => {}
        }
    }

    fn due(&self, alert: Alert, waits: bool) -> Vec<Told> {
        let raised = self.open.filter(|(_, is_told)| !is_told && !waits).map(|(since, _)| since);
        let all = [
            (Change::Raised, raised),
            (Change::Passed, self.passed),
            (Change::Cleared, self.cleared),
        ];
        all.into_iter()
            .filter_map(|(change, since)| Some((change, alert.as_str(), since?)))
            .collect()
    }

    fn deliver(&mut self, waits: bool) {
        (self.passed, self.cleared) = (None, None);
        if let Some((_, is_told)) = &mut self.open {
            *is_told |= !waits;
        }
    }
}

/// One job, in the product and in the model.
struct Estate {
    clock: Clock,
    store: MemoryStore,
    job: Job,
    watchers: Vec<Watcher>,
    /// The run, with its start and its end.
    running: Option<(Run, Timestamp, Timestamp)>,
    /// The first tick that has had no start since, and that fell inside no run.
    unanswered: Option<Timestamp>,
    is_paused: bool,
    was_held_back: bool,
    misses: Story,
    failures: Story,
    told: Vec<Told>,
}

impl Estate {
    fn new(line: &Line) -> Self {
        let clock = Clock::fake(START, "UTC");
        let store = MemoryStore::new(&clock);
        let options =
            Options { clock: clock.clone(), ..Options::new().stalled_after(Duration::MAX) };
        let job = Job::in_store("job", options.clone(), Arc::new(store.clone())).unwrap();
        let declared = options.clone().schedule(line.expression()).zone(line.zone);
        let given = GivenSchedule::of(&declared).unwrap();
        declaration::declare(&job, &given, &mut *store.open().unwrap()).unwrap();
        let watcher = |_| Watcher::in_store(Arc::new(store.clone()), &[], &options);
        let watchers = (0..WATCHERS).map(watcher).collect();
        let (misses, failures, told) = Default::default();
        Self {
            clock,
            store,
            job,
            watchers,
            running: None,
            unanswered: None,
            is_paused: false,
            was_held_back: false,
            misses,
            failures,
            told,
        }
    }

    fn go_to(&mut self, time: Timestamp, random: &mut TestRng) {
        if let Some((mut run, start, end)) = self.running.take_if(|(_, _, end)| *end <= time) {
            self.clock.set(end);
            if random.random_bool(0.1) {
                run.fail("no route");
                self.failures.begin(start);
            } else {
                self.failures.end();
            }
            run.end().unwrap();
        }
        self.clock.set(time);
    }

    fn missed_tick(&self) -> Option<Timestamp> {
        self.unanswered.filter(|&tick| tick + GRACE < self.clock.now())
    }

    fn launch(&mut self, length: SignedDuration) {
        let attempt = Acquisition::new(self.job.clone(), Purpose::Start).unwrap().run().unwrap();
        let Attempt::Won(run) = attempt else {
            assert!(self.is_paused || self.running.is_some());
            self.was_held_back |= self.is_paused;
            return;
        };
        // What a pause held back is news only to a pass that finds it so after the pause.
        if let Some(tick) = self.missed_tick().filter(|_| !self.was_held_back) {
            self.misses.begin(tick);
        }
        self.misses.end();
        (self.unanswered, self.was_held_back) = (None, false);
        self.running = Some((run, self.clock.now(), self.clock.now() + length));
    }

    fn set_pause(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        let pause = is_paused.then(|| Paused {
            by: "deploy".into(),
            reason: None,
            until: None,
            except: Vec::new(),
        });
        self.store.open().unwrap().change_note("job", |_, _| pause.clone()).unwrap();
    }

    /// One watcher has the channel, and another finds that out. The first may then die.
    fn pass(&mut self, random: &mut TestRng) {
        let first = random.random_range(0..WATCHERS);
        let (watcher, rival) = (&self.watchers[first], &self.watchers[(first + 1) % WATCHERS]);
        let mut channel = watcher.channel("mail", Duration::ZERO).unwrap().unwrap();
        assert!(rival.channel("mail", Duration::ZERO).unwrap().is_none());
        let survey = watcher.survey().unwrap();
        let notices = watcher.news(&mut channel, &survey, POLICY).unwrap();
        let mut told: Vec<Told> = (notices.iter())
            .map(|it| (it.change, it.entry.alert.unwrap().as_str(), it.entry.since.unwrap()))
            .collect();

        if let Some(tick) = self.missed_tick().filter(|_| !self.is_paused) {
            self.misses.begin(tick);
        }
        let mut expected = self.misses.due(Alert::Missed, self.is_paused);
        expected.extend(self.failures.due(Alert::Failed, false));
        told.sort();
        expected.sort();
        assert_eq!(told, expected, "at {} for {:?}", self.clock.now(), survey.jobs);

        if random.random_bool(0.8) {
            channel.settle().unwrap();
            self.misses.deliver(self.is_paused);
            self.failures.deliver(false);
            self.told.extend(told);
        }
    }

    fn live(&mut self, ticks: &[Timestamp], random: &mut TestRng) {
        let minutes = SignedDuration::from_mins;
        self.pass(random);
        let mut is_dead = false;
        for (&tick, &next) in ticks.iter().zip(&ticks[1..]) {
            self.go_to(tick, random);
            if self.running.is_none() {
                self.unanswered.get_or_insert(tick);
            }
            is_dead = random.random_bool(if is_dead { 0.5 } else { 0.06 });
            let delay = match random.random_range(0..20) {
                0 => GRACE,
                1 => GRACE + SignedDuration::from_millis(1),
                2 => minutes(random.random_range(6..60)),
                _ => SignedDuration::from_secs(random.random_range(0..60)),
            };
            if delay >= GRACE && random.random_bool(0.5) {
                self.go_to(tick + delay, random);
                self.pass(random);
            }
            self.go_to(tick + delay, random);
            if !is_dead {
                let makes_the_next_skip = random.random_bool(0.04);
                self.launch(if makes_the_next_skip {
                    next.duration_since(tick) + minutes(90)
                } else {
                    minutes(3)
                });
            }
            self.go_to(tick + minutes(random.random_range(70..200)), random);
            if random.random_bool(if self.is_paused { 0.5 } else { 0.04 }) {
                self.set_pause(!self.is_paused);
            }
            if random.random_bool(0.5) {
                self.pass(random);
            }
        }
    }
}

#[test]
fn no_miss_goes_untold_and_no_alert_is_false_or_told_twice() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut told = Vec::new();
    for _ in 0..SCHEDULES {
        let line = Line::draw(&mut random);
        let mut estate = Estate::new(&line);
        estate.live(&line.ticks(), &mut random);
        told.extend(estate.told);
    }
    // The year was eventful.
    for alert in ["missed", "failed"] {
        for change in [Change::Raised, Change::Passed, Change::Cleared] {
            let count = told.iter().filter(|it| (it.0, it.1) == (change, alert)).count();
            assert!(count > 100, "{alert} {change:?}: {count}");
        }
    }
}

//! The rules of starting and ending, on a store in memory and a clock that the test moves.

use std::sync::Arc;
use std::time::Duration;

use jiff::{Timestamp, ToSpan};

use super::{Acquisition, Job, Purpose, Run};
use crate::api::slots;
use crate::model::clock::Clock;
use crate::model::history;
use crate::model::notes::{NoteKind, Paused};
use crate::store::memory::MemoryStore;
use crate::store::{Session, Store};
use crate::{Alert, Attempt, ErrorKind, Options, PastRun, Refusal, Result, State, Status};

const MINUTE: Duration = Duration::from_secs(60);

struct World {
    clock: Clock,
    store: MemoryStore,
}

fn plain() -> Options {
    Options::new()
}

fn hourly() -> Options {
    Options::new().once_per("1h")
}

impl World {
    fn new() -> Self {
        let clock = Clock::fake("2026-01-01T10:10:00Z", "UTC");
        Self { store: MemoryStore::new(&clock), clock }
    }

    /// Another host, with this store.
    fn elsewhere(&self, time: &str, zone: &str) -> Self {
        Self { clock: Clock::fake(time, zone), store: self.store.clone() }
    }

    fn acquisition(&self, options: Options) -> Result<Acquisition> {
        let options = Options { clock: self.clock.clone(), ..options };
        Acquisition::new(
            Job::in_store("job", options, Arc::new(self.store.clone()))?,
            Purpose::Start,
        )
    }

    fn attempt(&self, options: Options) -> Result<Attempt<Run>> {
        self.acquisition(options)?.run()
    }

    /// Time passes first, so that no two runs start at once.
    fn start(&self, options: Options) -> Run {
        self.clock.sleep(Duration::from_secs(1));
        self.attempt(options).unwrap().won().expect("it was refused")
    }

    fn succeed(&self, options: Options) {
        self.start(options).end().unwrap();
    }

    fn fail(&self, options: Options) {
        let mut run = self.start(options);
        run.fail("no route");
        run.end().unwrap();
    }

    fn refusal(&self, options: Options) -> Refusal {
        match self.attempt(options).unwrap() {
            Attempt::Busy(status) => status.refusal().unwrap(),
            Attempt::Won(_) => panic!("it started"),
        }
    }

    fn error(&self, options: Options) -> String {
        self.attempt(options).err().expect("there was no error").to_string()
    }

    fn pause(&self, length: Duration) {
        let until = Some(self.clock.now() + length);
        let pause =
            |_, _| Some(Paused { by: "me".into(), reason: None, until, except: Vec::new() });
        self.store.open().unwrap().change_note("job", pause).unwrap();
    }

    fn slots(&self) -> Vec<Status> {
        let mut jobs = slots::statuses(&mut self.store.clone(), &["job"], &plain()).unwrap();
        jobs.remove(0).into_iter().map(Result::unwrap).collect()
    }

    fn status(&self) -> Status {
        self.slots().remove(0)
    }

    fn history(&self) -> Vec<PastRun> {
        history::kept(self.store.clone().history("job").unwrap())
    }
}

#[test]
fn refusals_come_in_their_order() {
    let world = World::new();
    let _holder = world.start(hourly());
    assert_eq!(world.refusal(plain()), Refusal::Busy);
    assert_eq!(world.refusal(hourly()), Refusal::TooSoon);
    world.pause(MINUTE);
    assert_eq!([world.refusal(hourly()), world.refusal(plain())], [Refusal::Paused; 2]);
    assert_eq!((world.status().skipped, world.status().held_back), (1, 2));
}

#[test]
fn too_soon_is_answered_without_the_lock_and_without_waiting() {
    let world = World::new();
    world.succeed(hourly());
    let before = world.clock.now();
    assert_eq!(world.refusal(hourly().wait(Duration::MAX)), Refusal::TooSoon);
    assert_eq!((world.store.contents().takings, world.clock.now()), (1, before));
}

#[test]
fn a_wait_outwaits_a_pause_and_keeps_the_period_of_its_arrival() {
    let world = World::new();
    world.pause(60 * MINUTE);
    world.succeed(hourly().wait(Duration::MAX));
    assert!(world.clock.now() >= "2026-01-01T11:10Z".parse().unwrap());
    world.succeed(hourly());
}

#[test]
fn a_waiter_is_asked_again_under_the_lock() {
    let world = World::new();
    let by_hand = world.start(plain());
    let mut waiter = world.acquisition(hourly().wait(MINUTE)).unwrap();
    assert!(waiter.step().unwrap().is_none());
    by_hand.end().unwrap();
    world.succeed(hourly());
    let Attempt::Busy(status) = waiter.run().unwrap() else { panic!("it started") };
    assert_eq!(status.refusal(), Some(Refusal::TooSoon));
}

#[test]
fn a_run_by_hand_leaves_the_period_as_it_is() {
    let world = World::new();
    world.succeed(plain());
    world.fail(hourly());
    world.fail(plain());
    assert_eq!(world.refusal(hourly()), Refusal::TooSoon);
    world.succeed(hourly().retry_failed(true));
    world.fail(plain());
    assert_eq!(world.refusal(hourly().retry_failed(true)), Refusal::TooSoon);
}

#[test]
fn a_success_by_hand_ends_the_retries_but_the_runs_own_checkpoint_does_not() {
    let (world, retry) = (World::new(), || hourly().retry_failed(true));
    let mut run = world.start(hourly());
    world.clock.sleep(MINUTE);
    run.checkpoint();
    drop(run);
    world.fail(retry());
    world.succeed(plain());
    assert_eq!(world.refusal(retry()), Refusal::TooSoon);
    world.fail(plain());
    assert_eq!(world.refusal(retry()), Refusal::TooSoon);
}

#[test]
fn a_retry_needs_the_periods_own_run_to_have_ended_badly() {
    let (world, retry) = (World::new(), || hourly().retry_failed(true));
    let run = world.start(hourly());
    assert_eq!(world.refusal(retry()), Refusal::TooSoon);
    drop(run);
    assert_eq!(world.refusal(hourly()), Refusal::TooSoon);
    assert_eq!(world.refusal(retry().at("2026-01-01T09:30Z".parse().unwrap())), Refusal::TooSoon);
    world.succeed(retry());
}

#[test]
fn a_period_is_judged_by_the_rule_now_given() {
    let world = World::new();
    world.succeed(plain().once_per("1d"));
    world.clock.sleep(5 * MINUTE);
    assert_eq!(world.refusal(hourly()), Refusal::TooSoon);
    world.succeed(plain().once_per("5m"));
}

#[test]
fn a_launcher_may_fire_a_little_early() {
    for (period, time, is_the_next) in [
        ("1h", "10:59:55", true),
        ("1h", "10:59:54", false),
        ("10s", "10:10:09", true),
        ("10s", "10:10:08", false),
    ] {
        let world = World::new();
        world.succeed(plain().once_per(period));
        let early = world.elsewhere(&format!("2026-01-01T{time}Z"), "UTC");
        let exact = plain().once_per(period).at(early.clock.now());
        assert_eq!(early.refusal(exact), Refusal::TooSoon);
        let run = early.attempt(plain().once_per(period)).unwrap().won();
        assert_eq!(run.is_some(), is_the_next, "{period} {time}");
    }
}

#[test]
fn at_is_not_far_ahead() {
    let world = World::new();
    assert!(world.error(hourly().at(world.clock.now() + 6.minutes())).contains("five minutes"));
    world.succeed(hourly().at(world.clock.now() + 5.minutes()));
}

#[test]
fn only_a_zone_with_other_edges_is_an_error() {
    let world = World::new();
    world.succeed(hourly());
    let at = |zone| world.elsewhere("2026-01-01T10:20Z", zone);
    assert_eq!(at("Europe/Berlin").refusal(hourly()), Refusal::TooSoon);
    for (zone, period) in [("Asia/Kolkata", "1h"), ("Europe/Berlin", "1d"), ("Europe/London", "1d")]
    {
        let error = at(zone).error(plain().once_per(period).fail_open(true));
        assert!(error.contains(zone) && error.contains("forget"), "{error}");
    }
}

#[test]
fn one_bad_clock_does_not_stop_the_job_for_years() {
    let world = World::new();
    world.elsewhere("2026-01-02T09:00Z", "UTC").succeed(hourly());
    assert!(world.error(hourly()).contains("ahead of this host's clock"));
    assert_eq!(world.status().status, State::Failed);
    world.elsewhere("2036-01-01T10:10Z", "UTC").succeed(hourly());
    world.succeed(hourly());
    // A host whose own clock is behind is no reason to ignore anything.
    let behind = world.elsewhere("2016-01-01T10:10Z", "UTC");
    assert!(behind.error(hourly()).contains("ahead of this host's clock"));
}

#[test]
fn a_note_that_cannot_be_read_stops_the_runs_that_it_could_refuse() {
    for (kind, stops_a_plain_run) in
        [(NoteKind::Pause, true), (NoteKind::PauseOfAll, true), (NoteKind::Period, false)]
    {
        let world = World::new();
        world.store.contents().unreadable = Some(kind);
        assert!(world.error(hourly()).contains("was not started"));
        assert!(world.status().cannot_start());
        assert_eq!(world.attempt(plain().record(false)).is_err(), stops_a_plain_run);
        assert!(world.start(hourly().fail_open(true)).is_held());
    }
}

#[test]
fn once_refused_never_forgiven() {
    let world = World::new();
    let _holder = world.start(plain());
    let mut waiter = world.acquisition(plain().wait(MINUTE).fail_open(true)).unwrap();
    assert!(waiter.step().unwrap().is_none());
    world.store.contents().is_unreachable = true;
    assert_eq!(waiter.step().err().unwrap().kind(), ErrorKind::Store);
    assert!(!world.start(plain().fail_open(true)).is_held());
}

#[test]
fn a_lock_that_comes_free_while_its_holder_is_unknown_is_taken() {
    let world = World::new();
    let unknown = world.start(plain().record(false));
    let mut acquisition = world.acquisition(plain()).unwrap();
    assert!(acquisition.step().unwrap().is_none());
    unknown.end().unwrap();
    assert!(acquisition.run().unwrap().won().is_some());
}

#[test]
fn a_run_that_is_retracted_leaves_no_trace() {
    let world = World::new();
    world.fail(plain());
    let before = world.status().to_json();
    world.start(hourly()).retract();
    assert_eq!((world.status().to_json(), world.history().len()), (before, 1));
    world.succeed(hourly());
}

#[test]
fn a_lost_lock_writes_no_ending() {
    let world = World::new();
    let mut run = world.start(plain());
    world.store.contents().is_unreachable = true;
    run.checkpoint();
    assert_eq!(run.end().err().unwrap().kind(), ErrorKind::Lost);
    world.store.contents().is_unreachable = false;
    assert_eq!((world.status().status, world.status().last_success), (State::Crashed, None));
}

#[test]
fn a_checkpoint_is_a_success_in_mid_run() {
    let world = World::new();
    world.fail(plain());
    let mut run = world.start(plain().overdue_after(MINUTE));
    let started = world.status().started;
    run.checkpoint();
    world.clock.sleep(Duration::from_millis(900));
    run.checkpoint();
    let status = world.status();
    assert_eq!((status.run, status.started, status.last_success), (Some(2), started, started));
    assert_eq!((status.failing_since, &status.alerts[..]), (None, &[][..]));

    world.clock.sleep(MINUTE);
    assert_eq!(world.status().alerts, [Alert::Overdue]);
    run.checkpoint();
    assert_eq!(world.status().alerts, []);
}

#[test]
fn failing_since_is_the_start_of_the_first_failure() {
    let world = World::new();
    world.succeed(plain());
    for _ in 0..2 {
        drop(world.start(plain()));
        let first: Option<Timestamp> = world.status().started;
        assert_eq!(world.status().failing_since, first);
        for _ in 0..150 {
            world.fail(plain());
        }
        let retry = world.start(plain());
        assert_eq!(world.status().failing_since, first);
        retry.end().unwrap();
        assert_eq!(world.status().failing_since, None);
    }
}

#[test]
fn skips_go_to_the_run_that_was_in_their_way() {
    let world = World::new();
    for skips in [2, 0, 3] {
        let run = world.start(plain());
        for _ in 0..skips {
            world.refusal(plain());
        }
        if skips != 2 {
            run.end().unwrap();
        }
    }
    let skipped: Vec<_> = world.history().iter().map(|run| run.skipped).collect();
    assert_eq!((skipped, world.status().skipped), (vec![3, 0, 2], 5));
}

#[test]
fn a_run_takes_the_lowest_free_slot() {
    let (world, three) = (World::new(), || plain().slots(3));
    let [first, second, third] = [(); 3].map(|()| world.start(three()));
    assert_eq!([first.slot, second.slot, third.slot], [1, 2, 3]);
    assert_eq!(world.refusal(three()), Refusal::Busy);
    second.end().unwrap();
    let next = world.start(three());
    assert_eq!((next.lock_name(), next.number()), ("job#2", Some(2)));
}

#[test]
fn alerts_follow_the_newest_ending_and_success_among_slots() {
    let (world, two) = (World::new(), || plain().slots(2).overdue_after(MINUTE));
    let alerts = || world.slots().into_iter().map(|slot| slot.alerts).collect::<Vec<_>>();
    let first = world.start(two());
    world.fail(two());
    assert_eq!(alerts(), [vec![], vec![Alert::Failed]]);
    world.clock.sleep(10 * MINUTE);
    assert_eq!(alerts(), [vec![Alert::Overdue], vec![Alert::Failed]]);
    first.end().unwrap();
    assert_eq!(alerts(), [[], []]);
    assert_eq!(world.slots()[1].failures_in_a_row(), 0);
}

#[test]
fn an_old_failure_does_not_come_back_when_its_slot_runs_again() {
    let (world, two) = (World::new(), || plain().slots(2));
    let first = world.start(two());
    world.fail(two());
    world.clock.sleep(MINUTE);
    first.end().unwrap();
    let _both = [world.start(two()), world.start(two())];
    assert!(world.slots().iter().all(|slot| slot.alerts.is_empty()));
}

#[test]
fn mixes_that_mean_nothing_are_refused() {
    for options in [
        hourly().slots(2),
        hourly().shared(true),
        hourly().record(false),
        plain().slots(2).shared(true),
        plain().slots(2).path("x.lock"),
        plain().slots(2).key(7),
        plain().slots(0),
        plain().slots(1001),
        plain().retry_failed(true),
        plain().at(Timestamp::UNIX_EPOCH),
    ] {
        assert_eq!(options.check().unwrap_err().kind(), ErrorKind::Invalid, "{options:?}");
    }
}

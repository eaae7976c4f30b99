//! Seeded sequences of starts, endings, pauses, stops and forgets, with the options mixed. After each
//! step the store must agree with a model that knows only what the manual says.

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{Acquisition, Job, Purpose, Run};
use crate::model::clock::Clock;
use crate::model::notes::{Paused, Stop};
use crate::store::Store;
use crate::store::memory::MemoryStore;
use crate::{Attempt, Options, Refusal, State};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);
const SLOT_NAMES: [&str; 2] = ["job", "job#2"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Hourly,
    Retrying,
    Slots,
    Shared,
    Unrecorded,
}

#[derive(Debug, Clone, Copy)]
enum End {
    Return,
    Fail,
    Crash,
    /// The work sees a request to stop, and returns.
    Stop,
}

#[derive(Debug, Clone)]
enum Step {
    Start { kind: Kind, waits: bool },
    End(Index, End),
    Pause(bool),
    Forget,
    NextHour,
}

impl Kind {
    fn options(self) -> Options {
        match self {
            Self::Plain => Options::new(),
            Self::Hourly => Options::new().once_per("1h"),
            Self::Retrying => Options::new().once_per("1h").retry_failed(true),
            Self::Slots => Options::new().slots(2),
            Self::Shared => Options::new().shared(true),
            Self::Unrecorded => Options::new().record(false),
        }
    }

    fn has_period(self) -> bool {
        matches!(self, Self::Hourly | Self::Retrying)
    }

    fn is_recorded(self) -> bool {
        !matches!(self, Self::Shared | Self::Unrecorded)
    }
}

struct Holder {
    run: Run,
    kind: Kind,
    slot: usize,
    hour: u32,
}

#[derive(Default)]
struct Model {
    holders: Vec<Holder>,
    is_paused: bool,
    hour: u32,
    /// The latest hour that was used up, and whether it may be retried.
    period: Option<(u32, bool)>,
    /// How each recorded run of each slot ended, oldest first.
    endings: [Vec<State>; 2],
}

impl Model {
    /// The slot that a run gets, or why it gets none.
    fn admits(&self, kind: Kind) -> Result<usize, Refusal> {
        if self.is_paused {
            return Err(Refusal::Paused);
        }
        if let Some((hour, may_retry)) = self.period
            && kind.has_period()
            && hour == self.hour
            && !(may_retry && kind == Kind::Retrying)
        {
            return Err(Refusal::TooSoon);
        }
        let can_share = |holder: &Holder| kind == Kind::Shared && holder.kind == Kind::Shared;
        let is_free =
            |slot: &usize| self.holders.iter().filter(|it| it.slot == *slot).all(can_share);
        let slots = if kind == Kind::Slots { 2 } else { 1 };
        (0..slots).find(is_free).ok_or(Refusal::Busy)
    }

    fn has_ended(&mut self, kind: Kind, slot: usize, hour: u32, ending: State) {
        if !kind.is_recorded() {
            return;
        }
        self.endings[slot].push(ending);
        let is_success = ending == State::Complete;
        if kind.has_period() {
            self.period = Some((hour, !is_success));
        } else if let Some((_, may_retry)) = self.period.as_mut().filter(|_| slot == 0) {
            *may_retry &= !is_success;
        }
    }
}

struct World {
    clock: Clock,
    store: MemoryStore,
    model: Model,
}

impl World {
    fn new() -> Self {
        let clock = Clock::fake("2026-01-01T10:10:00Z", "UTC");
        Self { store: MemoryStore::new(&clock), clock, model: Model::default() }
    }

    fn attempt(&self, name: &str, options: Options, purpose: Purpose) -> Attempt<Run> {
        let options = Options { clock: self.clock.clone(), ..options };
        let job = Job::in_store(name, options, Arc::new(self.store.clone())).unwrap();
        Acquisition::new(job, purpose).unwrap().run().unwrap()
    }

    fn take(&mut self, step: Step) {
        self.clock.sleep(SECOND);
        match step {
            Step::Start { kind, waits } => self.start(kind, waits),
            Step::End(_, _) if self.model.holders.is_empty() => {}
            Step::End(which, how) => self.end(which.index(self.model.holders.len()), how),
            Step::Pause(is_paused) => self.pause(is_paused),
            Step::Forget => self.forget(),
            Step::NextHour => {
                self.clock.sleep(HOUR);
                self.model.hour += 1;
            }
        }
    }

    fn start(&mut self, kind: Kind, waits: bool) {
        let expected = self.model.admits(kind);
        let options = kind.options().wait(if waits { SECOND } else { Duration::ZERO });
        let run = match self.attempt("job", options, Purpose::Start) {
            Attempt::Won(run) => run,
            Attempt::Busy(status) => return assert_eq!(Err(status.refusal().unwrap()), expected),
        };
        let (slot, hour) = (run.slot as usize - 1, self.model.hour);
        assert_eq!(Ok(slot), expected);
        if kind.has_period() {
            self.model.period = Some((hour, false));
        }
        self.model.holders.push(Holder { run, kind, slot, hour });
    }

    fn end(&mut self, index: usize, how: End) {
        let Holder { mut run, kind, slot, hour } = self.model.holders.remove(index);
        let ending = match how {
            End::Return => State::Complete,
            End::Crash => State::Crashed,
            End::Fail => {
                run.fail("no route");
                State::Failed
            }
            End::Stop => {
                self.request_stop(&run);
                assert!(run.tell_of_stop());
                State::Failed
            }
        };
        if ending == State::Crashed {
            drop(run);
        } else {
            run.end().unwrap();
        }
        self.model.has_ended(kind, slot, hour, ending);
    }

    fn request_stop(&self, run: &Run) {
        let started = run.record().and_then(|record| record.started);
        let request = |_, now| {
            let by = "me".into();
            Some(Stop { started, asked: Some(now), by, kill_after: None, signalled: false })
        };
        self.store.open().unwrap().change_note(run.lock_name(), request).unwrap();
    }

    fn pause(&mut self, is_paused: bool) {
        let pause = |_, _| {
            is_paused.then(|| Paused {
                by: "me".into(),
                reason: None,
                until: None,
                except: Vec::new(),
            })
        };
        self.store.open().unwrap().change_note("job", pause).unwrap();
        self.model.is_paused = is_paused;
    }

    fn forget(&mut self) {
        let is_held = self.model.holders.iter().any(|holder| holder.slot == 0);
        let Attempt::Won(run) = self.attempt("job", Options::new(), Purpose::Maintain) else {
            return assert!(is_held);
        };
        assert!(!is_held);
        run.maintain(|hold| hold.clear()).unwrap();
        self.model.endings[0].clear();
        self.model.period = None;
    }

    /// A crash reaches the history with the next start. Until then the record tells of it.
    fn assert_agrees(&self) {
        let mut session = self.store.open().unwrap();
        for (slot, name) in SLOT_NAMES.into_iter().enumerate() {
            let history = session.history(name).unwrap();
            let mut endings: Vec<_> = history.iter().rev().map(|past| past.status).collect();
            let look = session.look_at(name).unwrap();
            let mut holders = self.model.holders.iter().filter(|holder| holder.slot == slot);
            assert_eq!(look.holder.exists(), holders.clone().next().is_some());
            let is_unended = look.content.record().is_some_and(|it| it.status == State::Running);
            if is_unended && !holders.any(|holder| holder.kind.is_recorded()) {
                endings.push(State::Crashed);
            }
            assert_eq!(endings, self.model.endings[slot], "{name}");
        }
    }
}

fn step() -> impl Strategy<Value = Step> {
    use Kind::{Hourly, Plain, Retrying, Shared, Slots, Unrecorded};
    let kind = select(&[Plain, Hourly, Retrying, Slots, Shared, Unrecorded][..]);
    let end = select(&[End::Return, End::Fail, End::Crash, End::Stop][..]);
    prop_oneof![
        10 => (kind, any::<bool>()).prop_map(|(kind, waits)| Step::Start { kind, waits }),
        8 => (any::<Index>(), end).prop_map(|(which, how)| Step::End(which, how)),
        2 => prop::bool::weighted(0.3).prop_map(Step::Pause),
        1 => Just(Step::Forget),
        1 => Just(Step::NextHour),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..crate::seeded() })]

    #[test]
    fn the_store_agrees_with_the_model(steps in prop::collection::vec(step(), 0..80)) {
        let mut world = World::new();
        for step in steps {
            world.take(step);
            world.assert_agrees();
        }
    }
}

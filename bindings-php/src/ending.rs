//! How a run ended, judged from what the engine knows.

use std::fmt::Display;

use ext_php_rs::types::ZendObject;
use joblock::host::{self, Outcome};
use joblock::{Handle, Lock};

use crate::departure::{self, Departure};
use crate::engine::{self, Pending};
use crate::trace::{self, Thrown};
use crate::{fibers, stack};

const ABANDONED: &str = "the Fiber was abandoned";
const FIBER_LEFT: &str = "the script ended with a Fiber unfinished or abandoned";
const HUNG_UP: &str = "cut short: the client hung up, or the output was closed";
const CUT_SHORT: &str = "cut short by PHP";
const UNWINDING: &str = "an exception ended the work, and a destructor released the lock";

/// With no outcomes, nothing is wrong.
#[derive(Default)]
pub struct Ending {
    outcomes: Vec<Outcome>,
    trace: Option<String>,
}

/// What was going wrong already when a lock was taken, say in a `catch` block or a shutdown
/// function. That is not the failure of its run.
pub struct Start {
    exceptions: Vec<u32>,
    outcomes: Vec<Outcome>,
    was_unwinding: bool,
    exceptions_thrown: u64,
    fibers_abandoned: u64,
}

impl Start {
    pub fn now() -> Self {
        let fibers_abandoned = fibers::abandoned();
        Self {
            exceptions: stack::exceptions_in_hand().into_iter().map(ZendObject::get_id).collect(),
            outcomes: Ending::of_surroundings(fibers_abandoned).outcomes,
            was_unwinding: stack::is_unwinding(),
            exceptions_thrown: engine::exceptions_thrown(),
            fibers_abandoned,
        }
    }
}

impl Ending {
    pub fn failed(message: impl Display) -> Self {
        Self { outcomes: vec![Outcome::Error(message.to_string())], trace: None }
    }

    pub fn thrown(exception: &ZendObject) -> Self {
        Self::of_thrown(Thrown::of(exception))
    }

    fn of_thrown(Thrown { class, message, trace }: Thrown) -> Self {
        Self { outcomes: vec![Outcome::thrown(&class, &message)], trace: Some(trace) }
    }

    /// The exception or `exit` that is leaving the work at this moment.
    pub fn pending() -> Option<Self> {
        Some(match engine::pending()? {
            Pending::Exception(exception) => Self::thrown(exception),
            Pending::FiberAbandoned => Self::failed(ABANDONED),
            // In some versions, running out of memory leaves by this way too.
            Pending::Exit => Self::of_request(),
        })
    }

    /// What has gone wrong with the request as a whole.
    pub fn of_request() -> Self {
        Self::after(departure::all())
    }

    /// The same for a `single_instance`, which is a daemon: a signal is the proper way to end it.
    pub fn of_daemon() -> Self {
        let mut departures = departure::all();
        departures.retain(|departure| !matches!(departure, Departure::ExitInSignalHandler));
        Self::after(departures)
    }

    fn after(departures: Vec<Departure>) -> Self {
        let mut ending = match engine::fatal_error() {
            Some(error) => Self::fatal(&error),
            None if !engine::was_cut_short() => Self::default(),
            None if engine::client_hung_up() => Self::failed(HUNG_UP),
            None => Self::failed(CUT_SHORT),
        };
        // The outcome that is reported last stays, and the first departure caused the others.
        for departure in departures.into_iter().rev() {
            let earlier = match departure {
                Departure::Died(text) => Self::failed(text),
                Departure::ExitInSignalHandler => Self::failed(host::EXIT_IN_SIGNAL_HANDLER),
                Departure::Uncaught(thrown) => Self::of_thrown(thrown),
            };
            ending.outcomes.extend(earlier.outcomes);
            ending.trace = earlier.trace.or(ending.trace);
        }
        if engine::exit_status() != 0 {
            ending.outcomes.push(Outcome::Exit(engine::exit_status()));
        }
        ending
    }

    /// The ending of a run that is released here and now, by whatever means.
    pub fn since(start: &Start) -> Self {
        if let Some(ending) = Self::pending().filter(Self::is_failure) {
            return ending;
        }
        let was_thrown = engine::exceptions_thrown() != start.exceptions_thrown;
        let is_new = |exception: &&ZendObject| !start.exceptions.contains(&exception.get_id());
        if was_thrown && let Some(exception) = stack::exceptions_in_hand().into_iter().find(is_new)
        {
            return Self::thrown(exception);
        }
        let mut ending = Self::of_surroundings(start.fibers_abandoned);
        ending.outcomes.retain(|outcome| !start.outcomes.contains(outcome));
        if ending.is_failure() {
            return ending;
        }
        // The engine hides from a destructor what it is unwinding for. If nothing was thrown, it
        // is an `exit`.
        let is_hidden = engine::pending().is_none() && stack::is_unwinding();
        if was_thrown && is_hidden && !start.was_unwinding {
            return Self::failed(UNWINDING);
        }
        Self::default()
    }

    /// What has gone wrong around the present code: with its fiber, its callers or the request.
    fn of_surroundings(fibers_abandoned_before: u64) -> Self {
        let request = Self::of_request();
        let is_ending =
            engine::is_shutting_down() || matches!(engine::pending(), Some(Pending::Exit));
        if request.is_failure() {
            request
        } else if fibers::this_one_is_abandoned() {
            Self::failed(ABANDONED)
        } else if is_ending
            && (fibers::any_unfinished() || fibers::abandoned() != fibers_abandoned_before)
        {
            Self::failed(FIBER_LEFT)
        } else {
            request
        }
    }

    /// An uncaught exception is a fatal error, whose message has the trace in it.
    fn fatal(error: &str) -> Self {
        match error.split_once("\nStack trace:") {
            Some((summary, _)) => {
                Self { trace: Some(trace::without_arguments(error)), ..Self::failed(summary) }
            }
            None => Self::failed(error),
        }
    }

    pub fn is_failure(&self) -> bool {
        !self.outcomes.is_empty()
    }

    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    pub fn trace(&self) -> Option<&[u8]> {
        self.trace.as_deref().map(str::as_bytes)
    }

    /// Makes this the run's failure, and leaves the lock held.
    pub fn fail(&self, run: &Handle) {
        run.fail_with(&self.outcomes);
        if let Some(trace) = &self.trace {
            run.keep_output(trace.as_bytes());
        }
    }

    /// Ends the run this way. A lost lock only warns, so that what is under way goes on unchanged.
    pub fn abort(&self, lock: &Lock) {
        if let Some(trace) = &self.trace {
            lock.keep_output(trace.as_bytes());
        }
        lock.abort(&self.outcomes);
    }
}

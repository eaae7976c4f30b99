//! What the supervisor does about each thing that happens. There is no system call or clock here.
//!
//! The rule: unless the job exits by itself, its descendants are ended, and the lock is held until
//! the last of them has gone.

#![cfg_attr(windows, allow(dead_code, reason = "Windows has neither signals nor a keeper"))]

use std::collections::BTreeMap;
use std::time::Duration;

// POSIX fixes these numbers.
const HUP: i32 = 1;
pub const INT: i32 = 2;
const QUIT: i32 = 3;
const KILL: i32 = 9;
const TERM: i32 = 15;

/// How a shell exits when it, or the program that it was waiting for, has been told to stop.
const SIGNAL_CODES: [i32; 5] = [128 + HUP, 128 + INT, 128 + QUIT, 128 + KILL, 128 + TERM];

/// How often we look at what cannot wake us.
pub const TICK: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, Default)]
pub struct Limits {
    pub time_limit: Option<Duration>,
    pub healthy_after: Option<Duration>,
    /// The time from TERM to KILL.
    pub kill_after: Duration,
    /// The most that it can be once the lock is in doubt, and the next run may start.
    pub unlocked_kill_after: Duration,
}

/// What has happened since the last step.
#[derive(Debug, Default)]
pub struct News {
    pub signals: Vec<Arrival>,
    pub job_ended: Option<Ending>,
    /// Told only after [`Order::Terminate`].
    pub tree_is_gone: bool,
    /// The wrapper has lost its keeper, or the keeper its wrapper.
    pub unwatched: bool,
    pub lock_is_lost: bool,
    /// A borrower has the lock now. Told only once the job has ended.
    pub lock_is_lent: bool,
    pub stop: Option<Stop>,
}

/// A signal that the wrapper has received.
#[derive(Debug, Clone, Copy)]
pub struct Arrival {
    pub signal: i32,
    pub reach: Reach,
    pub from_terminal: bool,
    /// The job was started with this signal ignored, as under `nohup`. It may have set a handler since.
    pub is_ignored: bool,
}

impl Arrival {
    pub fn asks_to_stop(&self) -> bool {
        self.signal == TERM || (matches!(self.signal, HUP | INT | QUIT) && !self.is_ignored)
    }
}

/// Who is known to have received a signal already. They are not sent it again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// None of the job's processes.
    Wrapper,
    /// Those in the wrapper's process group.
    Group,
    Everyone,
}

/// A request from `joblock stop`.
#[derive(Debug)]
pub struct Stop {
    pub by: String,
    pub kill_after: Option<Duration>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Send(Order),
    Checkpoint,
    /// Nothing needs the lock any more.
    Finish(Ending),
}

/// A signal to send. The tree is the job and all its descendants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    SignalJob(i32, Reach),
    SignalTree(i32, Reach),
    /// Begins the end of the tree, with TERM.
    Terminate(Reach),
    Kill,
}

/// How a job that did start came to an end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// It exited after the wrapper was told to stop, so even a code of 0 is no sign of finished work.
    ExitedOnSignal {
        code: i32,
        signal: i32,
    },
    Signalled(i32),
    /// It died of Ctrl-C.
    Interrupted,
    TimedOut,
    Stopped {
        by: String,
    },
    LockLost,
    /// It was ended because nothing was left to notice the loss of its lock.
    Unwatched,
}

impl Ending {
    /// Whether the job exited by itself, and not as a shell does whose program was told to stop.
    pub fn is_the_jobs_own(&self) -> bool {
        matches!(self, Self::Exited(code) if !SIGNAL_CODES.contains(code))
    }
}

/// Times count from the job's start.
#[derive(Debug, Default)]
pub struct State {
    limits: Limits,
    /// How the job's first process ended.
    job: Option<Ending>,
    /// Why we ended the tree, unless it was for the way in which the job ended.
    cause: Option<Ending>,
    /// Set once the tree is being ended.
    kill_at: Option<Duration>,
    tree_is_gone: bool,
    last_term: Option<(Duration, Reach)>,
    /// When HUP, INT or QUIT last came. A job may take those as something other than "stop".
    last_disturbed: Option<Duration>,
    exit_follows_a_signal: bool,
    /// The signals that ask the job to stop, each with the last time at which an exit is its doing.
    stop_signals: BTreeMap<i32, Duration>,
    ctrl_c: bool,
}

impl State {
    pub fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    pub fn job_has_ended(&self) -> bool {
        self.job.is_some()
    }

    /// Takes in the news, and answers what to do about it.
    pub fn step(&mut self, now: Duration, news: News) -> Vec<Action> {
        let mut actions = Vec::new();
        for arrival in &news.signals {
            self.note(now, arrival);
            actions.extend(self.relay(arrival, &news).map(Action::Send));
        }
        if let Some(ending) = &news.job_ended {
            self.exit_follows_a_signal = self.follows_a_signal(now, ending);
            self.job = Some(ending.clone());
            self.stop_signals.retain(|_, until| now <= *until);
        }
        self.tree_is_gone |= news.tree_is_gone;

        let work_is_over = match self.kill_at {
            None => self.job_exited_by_itself() && !news.lock_is_lent,
            // Where orphans cannot be found, a borrower may outlast the tree.
            Some(_) => self.tree_is_gone && (!news.lock_is_lent || news.lock_is_lost),
        };
        if work_is_over {
            return vec![Action::Finish(self.ending())];
        }

        if self.kill_at.is_some() {
            // Whoever was ending the tree has gone, and its orders with it.
            if news.unwatched {
                actions.push(Action::Send(Order::Terminate(Reach::Wrapper)));
            }
        } else if let Some(reach) = self.begin_to_end(now, &news) {
            actions.push(Action::Send(Order::Terminate(reach)));
        } else if self.limits.healthy_after.take_if(|after| now >= *after).is_some() {
            actions.push(Action::Checkpoint);
        }

        if let Some(kill_at) = &mut self.kill_at {
            if let Some(kill_after) = news.stop.and_then(|stop| stop.kill_after) {
                *kill_at = now.saturating_add(kill_after).min(*kill_at);
            }
            if news.lock_is_lost || news.unwatched {
                *kill_at = now.saturating_add(self.limits.unlocked_kill_after).min(*kill_at);
            }
            if now >= *kill_at {
                // It is repeated, for the processes that were born as it was sent.
                *kill_at = now + TICK;
                actions.push(Action::Send(Order::Kill));
            }
        }
        actions
    }

    /// How long the next step can wait if there is no news.
    pub fn time_to_next_step(&self, now: Duration) -> Duration {
        let deadlines = match self.kill_at {
            Some(kill_at) => [Some(kill_at), None],
            None => [self.limits.time_limit, self.limits.healthy_after],
        };
        let deadline = deadlines.into_iter().flatten().min().unwrap_or(Duration::MAX);
        let left = deadline.saturating_sub(now);
        // A borrower's release wakes nobody.
        if self.job_has_ended() { left.min(TICK) } else { left }
    }

    fn note(&mut self, now: Duration, arrival: &Arrival) {
        if arrival.signal == TERM {
            self.last_term = Some((now, arrival.reach));
        }
        if matches!(arrival.signal, HUP | INT | QUIT) {
            self.last_disturbed = Some(now);
        }
        if let Some(time) = self.time_to_obey(arrival) {
            self.stop_signals.insert(arrival.signal, now.saturating_add(time));
        }
        self.ctrl_c |= arrival.signal == INT && arrival.from_terminal;
    }

    /// How long after a signal an exit is put down to it. A shell runs its trap only when its
    /// present command has ended, which may be hours later. But HUP may also mean "reload".
    fn time_to_obey(&self, arrival: &Arrival) -> Option<Duration> {
        match (arrival.signal, arrival.is_ignored) {
            (TERM, _) | (INT | QUIT, false) => Some(Duration::MAX),
            (HUP, false) | (INT | QUIT, true) => Some(self.limits.kill_after),
            _ => None,
        }
    }

    /// A signal is for the job, or once that has gone, for whatever still keeps the lock.
    fn relay(&self, &Arrival { signal, reach, .. }: &Arrival, news: &News) -> Option<Order> {
        let begins_the_end = signal == TERM && self.kill_at.is_none();
        if self.job_has_ended() && !begins_the_end {
            Some(Order::SignalTree(signal, reach))
        } else if self.job_has_ended() || news.job_ended.is_some() {
            None
        } else {
            Some(Order::SignalJob(signal, reach))
        }
    }

    /// A shell that is told to stop leaves the real work running under it, whether it dies of the
    /// signal or traps it and exits.
    fn follows_a_signal(&self, now: Duration, ending: &Ending) -> bool {
        match ending {
            Ending::Exited(0) => {
                self.last_disturbed.is_some_and(|at| now - at <= self.limits.kill_after)
            }
            Ending::Exited(code) => self.last_disturbed.is_some() || SIGNAL_CODES.contains(code),
            _ => true,
        }
    }

    fn job_exited_by_itself(&self) -> bool {
        self.job_has_ended() && !self.exit_follows_a_signal && self.last_term.is_none()
    }

    /// If the tree must be ended now, answers who has had its TERM already.
    fn begin_to_end(&mut self, now: Duration, news: &News) -> Option<Reach> {
        let mut kill_after = self.limits.kill_after;
        let mut reach = Reach::Wrapper;
        if news.unwatched {
            self.cause = Some(Ending::Unwatched);
        } else if news.lock_is_lost {
            self.cause = Some(Ending::LockLost);
        } else if self.job_has_ended() && !self.job_exited_by_itself() {
            // To many programs a second TERM means "stop at once".
            let recent = self.last_term.filter(|&(at, _)| now - at <= kill_after);
            reach = recent.map_or(reach, |(_, reach)| reach);
        } else if let Some(stop) = &news.stop {
            self.cause = Some(Ending::Stopped { by: stop.by.clone() });
            kill_after = stop.kill_after.unwrap_or(kill_after);
        } else if self.limits.time_limit.is_some_and(|limit| now >= limit) {
            self.cause = Some(Ending::TimedOut);
        } else {
            return None;
        }
        self.kill_at = Some(now.saturating_add(kill_after));
        Some(reach)
    }

    fn ending(&self) -> Ending {
        match self.cause.as_ref().or(self.job.as_ref()) {
            Some(Ending::Signalled(INT)) if self.ctrl_c => Ending::Interrupted,
            Some(&Ending::Exited(code)) => match self.stop_signals.keys().next_back() {
                Some(&signal) => Ending::ExitedOnSignal { code, signal },
                None => Ending::Exited(code),
            },
            Some(ending) => ending.clone(),
            None => Ending::Unwatched,
        }
    }
}

#[cfg(test)]
mod tests;

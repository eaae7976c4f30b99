//! The list of this process's runs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::scope::Scope;
use crate::model::token::Token;
use crate::run::{Job, Run};
use crate::sys::mutex::lock;
use crate::sys::{self, Process};

static ENTRIES: Mutex<Vec<Arc<Entry>>> = Mutex::new(Vec::new());

/// A run and its owner. It outlives the run, for as long as there is a handle.
pub struct Entry {
    /// What was asked for.
    pub job: Job,
    pub scope: Scope,
    pub number: Option<u64>,
    pub slot: u32,
    /// The wrapper whose run this is a part of, if it is borrowed.
    pub lender: Option<Token>,
    pub is_locked: bool,
    process: Process,
    was_passed_on: AtomicBool,
    has_seen_exit: AtomicBool,
    /// Set once the run has been taken out, which spares asking whose process this is.
    is_over: AtomicBool,
    run: Mutex<Option<Run>>,
}

impl Entry {
    pub fn register(run: Run, job: Job, scope: Scope, lender: Option<Token>) -> Arc<Self> {
        let entry = Arc::new(Self {
            job,
            scope,
            number: lender.as_ref().map_or(run.number(), |lender| lender.run),
            slot: lender.as_ref().map_or(run.slot, |lender| lender.slot),
            lender,
            is_locked: run.is_locked(),
            process: Process::current(),
            was_passed_on: AtomicBool::new(false),
            has_seen_exit: AtomicBool::new(false),
            is_over: AtomicBool::new(false),
            run: Mutex::new(Some(run)),
        });
        with_entries(|entries| entries.push(entry.clone()));
        entry
    }

    /// False in a forked child.
    pub fn is_ours(&self) -> bool {
        self.process == Process::current()
    }

    /// False once the run has ended, and in a forked child.
    pub fn is_under_way(&self) -> bool {
        !self.is_over.load(Relaxed) && self.is_ours()
    }

    /// Whether a thread other than its owner's has used it.
    pub fn was_passed_on(&self) -> bool {
        self.was_passed_on.load(Relaxed)
    }

    /// Notes that the runtime has reported how the process's exit ends the work.
    pub fn see_exit(&self) {
        self.has_seen_exit.store(true, Relaxed);
    }

    pub fn has_seen_exit(&self) -> bool {
        self.has_seen_exit.load(Relaxed)
    }

    /// Whether no thread is using the run.
    pub fn is_at_rest(&self) -> bool {
        self.run.try_lock().is_ok()
    }

    /// Uses the run, unless it has ended or this is a forked child.
    pub fn with<T>(&self, action: impl FnOnce(&mut Run) -> T) -> Option<T> {
        if !self.is_under_way() {
            return None;
        }
        if !self.scope.is_on_this_thread() {
            self.was_passed_on.store(true, Relaxed);
        }
        lock(&self.run).as_mut().map(action)
    }

    /// Like [`with`](Self::with), but also in a forked child. A thread that was using the run at
    /// the fork does not exist there, so it is not waited for.
    pub fn with_inherited<T>(
        &self,
        action: impl FnOnce(&mut Option<Run>) -> Option<T>,
    ) -> Option<T> {
        if self.is_ours() {
            action(&mut lock(&self.run))
        } else {
            action(&mut *self.run.try_lock().ok()?)
        }
    }

    /// Takes the run out, to end it. A forked child gets nothing: its copy stays registered, so
    /// that no destructor ever touches the parent's lock.
    pub fn take(self: &Arc<Self>) -> Option<Run> {
        if !self.is_under_way() {
            return None;
        }
        self.unregister();
        lock(&self.run).take()
    }

    /// Like [`take`](Self::take), but also in a forked child.
    pub fn take_inherited(self: &Arc<Self>) -> Option<Run> {
        let run = self.with_inherited(Option::take)?;
        self.unregister();
        Some(run)
    }

    fn unregister(self: &Arc<Self>) {
        self.is_over.store(true, Relaxed);
        with_entries(|entries| entries.retain(|entry| !Arc::ptr_eq(entry, self)));
    }
}

/// The oldest first.
pub fn all() -> Vec<Arc<Entry>> {
    with_entries(|entries| entries.clone())
}

/// Like [`all`], unless another thread is using the list.
pub fn all_without_waiting() -> Option<Vec<Arc<Entry>>> {
    Some(ENTRIES.try_lock().ok()?.clone())
}

/// Whether every lock that `job` could take is held by an owner that `waiter`'s wait holds up.
pub fn would_wait_for_itself(job: &Job, waiter: Scope) -> bool {
    let mut entries = all();
    entries.retain(|entry| {
        entry.is_locked
            && entry.is_ours()
            && !(entry.job.wanted.shared && job.wanted.shared)
            && entry.scope.is_held_up_by(waiter)
    });
    let address_of =
        |entry: &Arc<Entry>| entry.job.store.address(entry.job.name_of_slot(entry.slot));
    let own: Vec<_> = entries.iter().map(address_of).collect();
    !own.is_empty() && job.wanted.names.iter().all(|name| own.contains(&job.store.address(name)))
}

fn with_entries<T>(action: impl FnOnce(&mut Vec<Arc<Entry>>) -> T) -> T {
    sys::without_forks(|| action(&mut lock(&ENTRIES)))
}

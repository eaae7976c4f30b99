//! The runs that this process has under way, so that its exit can end them.
//!
//! `exit()` runs no destructors, and a fatal error in PHP jumps over them.

use std::sync::{Arc, Mutex, Once};

use crate::Options;
use crate::mutex::{self, lock};
use crate::run::{Outcome, Run};
use crate::store::Store;
use crate::sys::{self, Exit, Process};
use crate::warning::warn;

static ENTRIES: Mutex<Vec<Arc<Entry>>> = Mutex::new(Vec::new());

/// A run, and who may end it.
pub struct Entry {
    /// What `single_instance` was called with, if that is what took the lock.
    pub instance: Option<Instance>,
    process: Process,
    thread: usize,
    run: Mutex<Option<Run>>,
}

#[derive(Clone)]
pub struct Instance {
    pub name: String,
    pub options: Options,
    pub store: Arc<dyn Store>,
}

impl Entry {
    pub fn register(run: Run, process: Process, instance: Option<Instance>) -> Arc<Self> {
        static HOOK: Once = Once::new();
        let entry =
            Arc::new(Self { instance, process, thread: this_thread(), run: Mutex::new(Some(run)) });
        with_entries(|entries| {
            HOOK.call_once(|| sys::at_exit(exiting));
            entries.push(entry.clone());
        });
        entry
    }

    /// False in a forked child.
    pub fn is_ours(&self) -> bool {
        self.process == Process::current()
    }

    /// Uses the run, unless it has ended or this is a forked child.
    pub fn with<T>(&self, action: impl FnOnce(&mut Run) -> T) -> Option<T> {
        self.is_ours().then(|| lock(&self.run))?.as_mut().map(action)
    }

    /// Like [`with`](Self::with), but also in a forked child. The thread that was using the run at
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
        self.is_ours().then(|| self.unregister())?;
        lock(&self.run).take()
    }

    /// Like [`take`](Self::take), but also in a forked child.
    pub fn take_inherited(self: &Arc<Self>) -> Option<Run> {
        let run = self.with_inherited(Option::take)?;
        self.unregister();
        Some(run)
    }

    /// Whether an exit on this thread is the run's ending, rather than its interruption.
    fn ends_with_process(&self) -> bool {
        self.instance.is_some() || self.thread == this_thread()
    }

    fn unregister(self: &Arc<Self>) {
        with_entries(|entries| entries.retain(|entry| !Arc::ptr_eq(entry, self)));
    }
}

pub fn all() -> Vec<Arc<Entry>> {
    with_entries(|entries| entries.clone())
}

/// Says why the process is about to exit, for a runtime that knows more than the exit code.
pub fn report_exit(outcomes: &[Outcome]) {
    for entry in all().iter().filter(|entry| entry.ends_with_process()) {
        entry.with(|run| outcomes.iter().for_each(|outcome| run.report(outcome)));
    }
}

/// Records the ending of this thread's runs and of every `single_instance`, and leaves their locks
/// for the end of the process to release. Work on other threads is cut short, and reads crashed.
///
/// `exit()` calls this by itself. A runtime calls it when it leaves by another way.
pub fn record_exit() {
    record_endings(|_, _| true);
}

fn exiting(exit: Exit) {
    // To wait for a mutex that this thread or a dead one holds would hang with the locks held.
    if mutex::any_held() || (matches!(exit, Exit::Late(_)) && !is_at_rest()) {
        return;
    }
    if let Exit::With(code) | Exit::Late(code) = exit {
        report_exit(&[Outcome::Exit(code)]);
    }
    record_endings(|entry, run| {
        // A database is reached through a thread, so its record cannot be left until late.
        let in_database = run.hold().is_some_and(|hold| hold.can_be_lost());
        // Without the code, work that calls `exit()` is left to read crashed: it may have failed.
        match exit {
            Exit::With(_) => true,
            Exit::Hidden => entry.instance.is_some(),
            Exit::Early => entry.instance.is_some() && in_database,
            Exit::Late(_) => !in_database,
        }
    });
}

fn record_endings(wanted: impl Fn(&Entry, &Run) -> bool) {
    for entry in all().iter().filter(|entry| entry.ends_with_process()) {
        let recorded = entry.with(|run| wanted(entry, run).then(|| run.record_ending()));
        recorded.flatten().unwrap_or(Ok(())).unwrap_or_else(warn);
    }
}

/// Whether every mutex that an exit needs is free.
fn is_at_rest() -> bool {
    let is_free = |entry: &Arc<Entry>| !entry.ends_with_process() || entry.run.try_lock().is_ok();
    ENTRIES.try_lock().is_ok_and(|entries| entries.iter().all(is_free))
}

/// Ends and releases every run that this thread started, for a server whose process lives on.
pub fn end_request(outcomes: &[Outcome]) {
    let started_here = all().into_iter().rev().filter(|entry| entry.thread == this_thread());
    for mut run in started_here.filter_map(|entry| entry.take()) {
        outcomes.iter().for_each(|outcome| run.report(outcome));
        run.end().unwrap_or_else(warn);
    }
}

fn with_entries<T>(action: impl FnOnce(&mut Vec<Arc<Entry>>) -> T) -> T {
    sys::without_forks(|| action(&mut lock(&ENTRIES)))
}

/// Unlike `thread::current()`, this needs no allocation and still works in an exit handler.
fn this_thread() -> usize {
    thread_local!(static ANCHOR: u8 = const { 0 });
    ANCHOR.with(|anchor| std::ptr::from_ref(anchor).addr())
}

//! Ending the runs of a process or a request that is leaving.
//!
//! `exit()` runs no destructors, and a fatal error in PHP jumps over them.

use std::sync::{Arc, Once};

use super::registry::{self, Entry};
use crate::run::{Outcome, Run};
use crate::sys::mutex;
use crate::sys::{self, Exit};
use crate::warning::warn;

/// Why a run has failed although its process exits with 0. A `single_instance` may end that way.
pub const EXIT_IN_SIGNAL_HANDLER: &str = "cut short by an exit in a signal handler";

/// The same, for a task that was in mid-work when some other code exited.
pub const EXIT_OF_OTHER_WORK: &str = "cut off by an exit that was not the work's own";

/// Has `exit()` record the endings of the runs that are under way by then.
pub fn watch() {
    static HOOK: Once = Once::new();
    sys::without_forks(|| HOOK.call_once(|| sys::at_exit(exiting)));
}

/// Says why the process is about to exit, for a runtime that knows more than the exit code.
/// A `trace` is kept as the output of the runs that end with it.
pub fn report_exit(outcomes: &[Outcome], trace: Option<&[u8]>) {
    for entry in runs_of_this_exit() {
        entry.with(|run| report(run, outcomes, trace));
    }
}

/// Records the ending of this thread's runs and of every `single_instance`, and leaves their locks
/// for the end of the process to release. Work that may have been cut off reads crashed.
///
/// `exit()` calls this by itself. A runtime calls it when it leaves by another way.
pub fn record_exit() {
    for entry in runs_of_this_exit() {
        entry.with(|run| record_ending(&entry, run, true));
    }
}

/// Ends and releases every run that this thread started, for a server whose process lives on.
pub fn end_request(outcomes: &[Outcome], trace: Option<&[u8]>) {
    for entry in registry::all().iter().rev().filter(|entry| entry.scope.is_on_this_thread()) {
        let Some(mut run) = entry.take() else { continue };
        report(&mut run, outcomes, trace);
        if let Err(lost) = run.end() {
            warn(lost);
        }
    }
}

fn report(run: &mut Run, outcomes: &[Outcome], trace: Option<&[u8]>) {
    for outcome in outcomes {
        run.report(outcome);
    }
    if let Some(trace) = trace {
        run.keep_output(trace);
    }
}

fn exiting(exit: Exit) {
    // To wait for a mutex that this thread or a dead one holds would hang with the locks held.
    if mutex::any_held() || !(exit.may_wait() || is_at_rest()) {
        return;
    }
    if let Some(code) = exit.code() {
        report_exit(&[Outcome::Exit(code)], None);
    }
    for entry in runs_of_this_exit() {
        entry.with(|run| {
            let may_be_cut_short = !entry.scope.is_process() && run.failure().is_none();
            if may_be_cut_short && exit.is_from_signal_handler() {
                run.fail(EXIT_IN_SIGNAL_HANDLER);
            }
            let needs_thread = run.carrier().is_some_and(|carrier| carrier.is_connection());
            if exit.is_time_to_record(needs_thread) {
                record_ending(&entry, run, exit.code().is_some());
            }
        });
    }
}

/// Without the code, work that calls `exit()` is left to read crashed: it may have failed.
fn record_ending(entry: &Entry, run: &mut Run, is_code_known: bool) {
    let was_seen_to_end = run.failure().is_some()
        || entry.scope.is_process()
        || entry.has_seen_exit()
        || (is_code_known && entry.scope.ends_at_exit(entry.was_passed_on()));
    if was_seen_to_end && let Err(lost) = run.record_ending() {
        warn(lost);
    }
}

fn runs_of_this_exit() -> Vec<Arc<Entry>> {
    let mut entries = registry::all();
    entries.retain(|entry| is_of_this_exit(entry));
    entries
}

fn is_of_this_exit(entry: &Entry) -> bool {
    entry.scope.is_process() || entry.scope.is_on_this_thread()
}

/// Whether every mutex that an exit needs is free.
fn is_at_rest() -> bool {
    let is_free = |entry: &Arc<Entry>| !is_of_this_exit(entry) || entry.is_at_rest();
    registry::all_without_waiting().is_some_and(|entries| entries.iter().all(is_free))
}

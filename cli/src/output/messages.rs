//! joblock's own lines on standard error.
//!
//! A write to a pipe that nobody reads never returns. Where that could keep a lock, or delay a limit
//! or a signal, the lines are queued for a thread, which lives only while there are some.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use joblock::host;

use crate::job;

const MOST_QUEUED: usize = 1000;

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { is_used: false, has_thread: false, lines: VecDeque::new() });
static EMPTIED: Condvar = Condvar::new();

struct Queue {
    is_used: bool,
    has_thread: bool,
    lines: VecDeque<String>,
}

/// Prints a line on standard error, in one write.
pub fn say(message: impl Display) {
    let line = format!("joblock: {}\n", host::printable(&message.to_string()));
    let mut queue = queue();
    if !queue.is_used {
        drop(queue);
        write(&line);
    } else if queue.lines.len() < MOST_QUEUED {
        queue.lines.push_back(line);
        if !queue.has_thread {
            queue.has_thread = job::spawn_thread(write_queued).is_ok();
        }
    }
}

/// From now on neither [`say`] nor a warning waits for its line to be written.
pub fn never_block() {
    queue().is_used = true;
    joblock::set_warning_handler(|warning| {
        say(format_args!("warning: {warning}"));
        true
    });
}

/// Gives the queued lines this long to be written.
pub fn wait(timeout: Duration) {
    drop(EMPTIED.wait_timeout_while(queue(), timeout, |queue| queue.has_thread));
}

/// The last chance for the queued lines, when no lock is held any more.
pub fn finish() {
    wait(super::STALL_TIME);
    // Lines that are left with no thread are those for which none could be started.
    if !queue().has_thread {
        write_queued();
    }
}

fn write_queued() {
    loop {
        let mut queue = queue();
        let Some(line) = queue.lines.pop_front() else {
            if std::mem::take(&mut queue.has_thread) {
                EMPTIED.notify_all();
            }
            return;
        };
        drop(queue);
        write(&line);
    }
}

fn write(line: &str) {
    let _ = std::io::stderr().write_all(line.as_bytes());
}

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

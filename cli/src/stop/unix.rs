//! Signalling the processes that hold a lock file's lock. Only Linux shows which they are.

use std::path::Path;

use joblock::host;
use rustix::process::{self, Pid, Signal};

use crate::job::process_table::{self, Process};

/// A lock's holders and their descendants, parents first.
#[derive(Default)]
pub struct Holders(Vec<Process>);

impl Holders {
    pub fn of(lock_file: &str) -> Self {
        let pids = host::processes_holding(Path::new(lock_file));
        let mut holders = others();
        holders.retain(|process| pids.contains(&process.pid.as_raw_pid().cast_unsigned()));
        holders.sort_by_key(|process| process.started);
        Self(holders)
    }

    pub fn add(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// Forgets those that have gone, and takes in their new descendants.
    pub fn refresh(&mut self) {
        if self.0.is_empty() {
            return;
        }
        let mut table = others();
        let mut living = Vec::new();
        for known in &self.0 {
            let is_same = |now: &mut Process| (now.pid, now.started) == (known.pid, known.started);
            living.extend(table.extract_if(.., is_same));
        }
        let elders: Vec<_> = living.iter().map(|process| process.pid).collect();
        living.extend(process_table::descendants(&elders, &mut table));
        self.0 = living;
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn terminate(&self) {
        self.signal(Signal::TERM);
        // A stopped process would not act on its TERM.
        self.signal(Signal::CONT);
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    fn signal(&self, signal: Signal) {
        for process in &self.0 {
            let _ = process::kill_process(process.pid, signal);
        }
    }
}

/// Has a wrapper look for its request now, even if it is stopped. It would otherwise take a second.
pub fn wake(wrapper: u32, lock_file: &str) {
    let is_wrapper = |pid: Pid| pid.as_raw_pid().cast_unsigned() == wrapper;
    let mut holders = Holders::of(lock_file);
    holders.0.retain(|process| is_wrapper(process.pid));
    holders.signal(Signal::CONT);
    holders.signal(Signal::CHILD);
}

/// Every living process but this one, which has the lock too if the job itself has called it.
fn others() -> Vec<Process> {
    let mut table = process_table::read().unwrap_or_default();
    table.retain(|process| !process.is_zombie && process.pid != process::getpid());
    table
}

//! Who owns a run.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::sys;

/// Who owns a run. That decides what an exit says about its work, and whether a wait for its lock
/// can ever end. It is made on the owner's thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scope {
    thread: u64,
    is_on_main_thread: bool,
    /// One of the thread's tasks, greenlets or fibers, or 0 for the bare thread.
    task: u64,
    kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Call,
    Handle,
    Task { yields: bool },
    Process,
    Request,
}

impl Scope {
    /// Work that this thread calls, and that has the lock until it returns.
    pub fn call() -> Self {
        Self::of(Kind::Call)
    }

    /// A handle, which this thread may pass to another.
    pub fn handle() -> Self {
        Self::of(Kind::Handle)
    }

    /// A block in one of this thread's tasks, greenlets or fibers, or with `id` 0 in the bare
    /// thread. If it `yields`, the thread's other tasks run while it waits.
    pub fn task(id: u64, yields: bool) -> Self {
        Self::of(Kind::Task { yields }).in_task(id)
    }

    /// The same sort of owner, in one of this thread's tasks.
    pub fn in_task(self, id: u64) -> Self {
        Self { task: id, ..self }
    }

    /// The process itself, for `single_instance`.
    pub fn process() -> Self {
        Self::of(Kind::Process)
    }

    /// The same sort of owner in a server that gives each request a thread, where no thread is the
    /// main one. A `single_instance` there is the request's, and [ends with it](super::exit::end_request).
    pub fn in_request(self) -> Self {
        let kind = if self.is_process() { Kind::Request } else { self.kind };
        Self { is_on_main_thread: false, kind, ..self }
    }

    fn of(kind: Kind) -> Self {
        Self { thread: this_thread(), is_on_main_thread: sys::is_main_thread(), task: 0, kind }
    }

    pub(crate) fn is_process(self) -> bool {
        self.kind == Kind::Process
    }

    /// Whether it is the owner of a `single_instance`.
    pub(crate) fn is_instance(self) -> bool {
        matches!(self.kind, Kind::Process | Kind::Request)
    }

    /// Whether a `single_instance` of this owner's is `other`'s too.
    pub(crate) fn is_same_instance(self, other: Self) -> bool {
        match (self.kind, other.kind) {
            (Kind::Process, Kind::Process) => true,
            (Kind::Request, Kind::Request) => self.thread == other.thread,
            _ => false,
        }
    }

    /// Whether the process has other work than this owner's, as a threaded server does.
    pub(crate) fn is_threaded(self) -> bool {
        !self.is_on_main_thread && !self.is_process()
    }

    /// Whether it is this task of this thread.
    pub(crate) fn is_task(self, id: u64) -> bool {
        self.is_on_this_thread() && self.task == id
    }

    /// Whether every other thread and task of the process can only have been started by this owner.
    pub(crate) fn is_above_all(self) -> bool {
        self.is_process() || (self.is_on_main_thread && self.task == 0)
    }

    pub(crate) fn is_on_this_thread(self) -> bool {
        self.thread == this_thread()
    }

    /// Whether an exit with code 0, by the owner's thread, is the end of the work. If not, the work
    /// may have been cut off.
    pub(crate) fn ends_at_exit(self, was_passed_on: bool) -> bool {
        match self.kind {
            Kind::Call | Kind::Process | Kind::Request => true,
            Kind::Handle => !was_passed_on && sys::has_other_threads() != Some(true),
            Kind::Task { .. } => false,
        }
    }

    /// Whether this owner cannot release for as long as `waiter` waits.
    pub(crate) fn is_held_up_by(self, waiter: Self) -> bool {
        let is_same_thread = self.thread == waiter.thread;
        match (self.kind, waiter.kind) {
            (Kind::Process, _) => true,
            (Kind::Task { .. }, Kind::Task { yields: true }) if self.task != 0 => {
                is_same_thread && self.task == waiter.task
            }
            (Kind::Task { .. } | Kind::Call | Kind::Request, _) => is_same_thread,
            (Kind::Handle, Kind::Task { yields: true }) => false,
            (Kind::Handle, _) => sys::has_other_threads() == Some(false),
        }
    }
}

/// No two threads ever have the same number. Unlike `thread::current()`, this needs no allocation
/// and still works in an exit handler.
fn this_thread() -> u64 {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NUMBER: Cell<u64> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(THREADS.fetch_add(1, Relaxed) + 1);
    }
    NUMBER.get()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn who_holds_up_whom() {
        let elsewhere = std::thread::spawn(Scope::call).join().unwrap();
        for (owner, waiter, expected) in [
            (Scope::call(), Scope::handle(), true),
            (Scope::call(), elsewhere, false),
            (Scope::process(), elsewhere, true),
            (Scope::process().in_request(), elsewhere, false),
            (Scope::process().in_request(), Scope::call(), true),
            (Scope::task(0, false), Scope::task(1, true), true),
            (Scope::task(1, true), Scope::task(1, true), true),
            (Scope::task(1, true), Scope::task(2, true), false),
            (Scope::task(1, true), Scope::task(2, false), true),
        ] {
            assert_eq!(owner.is_held_up_by(waiter), expected, "{owner:?} {waiter:?}");
        }
    }
}

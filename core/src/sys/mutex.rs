//! Locking a mutex, in a way that an exit handler can ask about.
//!
//! Many programs call `exit()` from a signal handler. If that interrupted joblock, the exit handler
//! would wait for ever for a mutex that its own thread holds, and the job's lock would stick.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });

pub struct Guard<'a, T> {
    guard: MutexGuard<'a, T>,
    _counted: Counted,
}

struct Counted;

pub fn lock<T>(mutex: &Mutex<T>) -> Guard<'_, T> {
    DEPTH.set(DEPTH.get() + 1);
    Guard { guard: mutex.lock().unwrap_or_else(PoisonError::into_inner), _counted: Counted }
}

/// Whether this thread holds a mutex, or is about to.
pub fn any_held() -> bool {
    DEPTH.get() > 0
}

impl Drop for Counted {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

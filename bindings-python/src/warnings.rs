//! Warnings wait here until the native call that caused them has returned.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use pyo3::prelude::*;

thread_local! {
    static IN_A_CALL: Cell<bool> = const { Cell::new(false) };
    static QUEUE: RefCell<VecDeque<String>> = const { RefCell::new(VecDeque::new()) };
}

/// Runs `action`, whose caller will fetch the warnings with [`next_warning`].
pub fn queued<T>(action: impl FnOnce() -> T) -> T {
    IN_A_CALL.set(true);
    let value = action();
    IN_A_CALL.set(false);
    value
}

/// The core's warning handler. In a destructor or an exit handler nobody would fetch the warning,
/// so it is left for the core to print.
pub fn queue(message: &str) -> bool {
    if IN_A_CALL.get() {
        QUEUE.with_borrow_mut(|queue| queue.push_back(message.to_owned()));
    }
    IN_A_CALL.get()
}

#[pyfunction]
pub fn next_warning() -> Option<String> {
    QUEUE.try_with(|queue| queue.borrow_mut().pop_front()).ok()?
}

/// Has the core print a warning that Python could not log.
#[pyfunction]
pub fn print_warning(message: String) {
    joblock::host::warn(message);
}

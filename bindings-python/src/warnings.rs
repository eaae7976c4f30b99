//! Warnings wait here until the native call that caused them has returned.

use std::cell::RefCell;
use std::collections::VecDeque;

use pyo3::prelude::*;

thread_local! {
    static QUEUE: RefCell<VecDeque<String>> = const { RefCell::new(VecDeque::new()) };
}

/// Runs `action`, whose caller will fetch the warnings with [`next_warning`].
pub fn queued<T>(action: impl FnOnce() -> T) -> T {
    let (value, warnings) = joblock::host::collect_warnings(action);
    if !warnings.is_empty() {
        QUEUE.with_borrow_mut(|queue| queue.extend(warnings));
    }
    value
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

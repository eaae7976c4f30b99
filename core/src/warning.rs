//! Warnings: trouble that does not stop the work.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::IsTerminal;
use std::sync::OnceLock;

use crate::{sys, text};

static HANDLER: OnceLock<fn(&str) -> bool> = OnceLock::new();

thread_local! {
    static COLLECTED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Sends warnings to `handler`, which answers whether it could deliver them. Those that it could
/// not go to standard error. Only the first call in a process has any effect.
///
/// The handler runs on the thread that called joblock, never on a thread of joblock's own.
pub fn set_warning_handler(handler: fn(&str) -> bool) {
    sys::without_forks(|| HANDLER.get_or_init(|| handler));
}

/// Runs `action`, and answers its warnings too, for a binding that cannot deliver them meanwhile.
pub fn collect_warnings<T>(action: impl FnOnce() -> T) -> (T, Vec<String>) {
    let swap = |list| COLLECTED.try_with(|collected| collected.replace(list)).ok().flatten();
    let outer = swap(Some(Vec::new()));
    let value = action();
    (value, swap(outer).unwrap_or_default())
}

/// In an exit handler, the thread's variables may be gone already.
fn collect(message: &str) -> bool {
    let add = |collected: &RefCell<Option<Vec<String>>>| {
        collected.borrow_mut().as_mut().map(|list| list.push(message.to_owned())).is_some()
    };
    COLLECTED.try_with(add).unwrap_or(false)
}

/// Issues a warning.
pub fn warn(message: impl Display) {
    let message = message.to_string();
    let message = text::printable(&message);
    if !collect(&message) && !HANDLER.get().is_some_and(|deliver| deliver(&message)) {
        sys::write_to_stderr(format!("joblock: warning: {message}\n").as_bytes());
    }
}

/// Issues a warning that would repeat at every run, but only on a terminal: cron would mail it.
pub fn warn_if_terminal(message: impl Display) {
    if std::io::stderr().is_terminal() {
        warn(message);
    }
}

//! Warnings: trouble that does not stop the work.

use std::fmt::Display;
use std::io::IsTerminal;
use std::sync::OnceLock;

use crate::{sys, text};

static HANDLER: OnceLock<fn(&str) -> bool> = OnceLock::new();

/// Sends warnings to `handler`, which answers whether it could deliver them. Those that it could
/// not go to standard error. Only the first call in a process has any effect.
///
/// The handler runs on the thread that called joblock, never on a thread of joblock's own.
pub fn set_warning_handler(handler: fn(&str) -> bool) {
    sys::without_forks(|| HANDLER.get_or_init(|| handler));
}

/// Issues a warning.
pub fn warn(message: impl Display) {
    let message = message.to_string();
    let message = text::printable(&message);
    if !HANDLER.get().is_some_and(|deliver| deliver(&message)) {
        sys::write_to_stderr(format!("joblock: warning: {message}\n").as_bytes());
    }
}

/// Issues a warning that would repeat at every run, but only on a terminal: cron would mail it.
pub fn warn_if_terminal(message: impl Display) {
    if std::io::stderr().is_terminal() {
        warn(message);
    }
}

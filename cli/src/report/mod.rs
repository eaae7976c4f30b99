//! The commands that look at jobs. None of them takes a lock or writes to the store.

mod check;
mod condition;
mod file;
mod history;
mod log;
mod metrics;
mod page;
mod past;
mod status;
mod survey;
mod table;

use std::io::{self, BufWriter, Write};

use joblock::host;

pub use self::check::{check, unknown};
pub use self::history::history;
pub use self::log::log;
pub use self::metrics::metrics;
pub use self::page::report;
pub use self::status::{held_back, pause_terms, status};
pub use self::survey::Survey;

/// Writes to standard output. A reader that has had enough, as `head` soon has, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), String> {
    let stdout = anstream::AutoStream::always(io::stdout().lock());
    let mut out = BufWriter::with_capacity(1 << 16, stdout);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {cause}"))
        }
        _ => Ok(()),
    }
}

/// A user's text on one line, cut to `limit` characters.
pub fn excerpt(text: &str, limit: usize) -> String {
    let text = host::printable(text.trim());
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}

/// `1 job`, `2 jobs`.
fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

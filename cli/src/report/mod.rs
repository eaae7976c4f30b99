//! The commands that look at jobs: `status`, `check` and `metrics`.

mod check;
mod metrics;
mod table;

use std::io::{self, BufWriter, Write};

use joblock::{Error, Status, host};

pub use self::check::{check, unknown};
pub use self::metrics::metrics;
use crate::args::{self, Jobs};
use crate::{Exit, OWN_ERROR, say};

/// The jobs that were asked about.
struct Survey {
    jobs: Vec<Status>,
    unreadable: Vec<Error>,
}

impl Survey {
    fn take(wanted: &Jobs) -> joblock::Result<Self> {
        let options = wanted.limits.add_to(wanted.place.options());
        let found = if wanted.names.is_empty() {
            joblock::statuses(&options)?
        } else {
            joblock::status_of_each(
                &wanted.names.iter().map(String::as_str).collect::<Vec<_>>(),
                &options,
            )?
        };
        let mut unreadable = Vec::new();
        let jobs = found
            .into_iter()
            .filter_map(|job| job.map_err(|error| unreadable.push(error)).ok())
            .collect();
        Ok(Self { jobs, unreadable })
    }

    /// Reports what could not be read, and answers the code to exit with.
    fn conclude(&self) -> i32 {
        self.unreadable.iter().for_each(say);
        if self.unreadable.is_empty() { 0 } else { OWN_ERROR }
    }
}

pub fn status(status: &args::Status) -> Exit {
    let survey = Survey::take(&status.jobs)?;
    print(|out| {
        if status.json {
            survey.jobs.iter().try_for_each(|job| writeln!(out, "{}", job.to_json()))
        } else {
            table::write(out, &survey.jobs)
        }
    })?;
    Ok(survey.conclude())
}

/// Writes to standard output. A reader that has had enough, as `head` soon has, is no error.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), String> {
    let mut out =
        BufWriter::with_capacity(1 << 16, anstream::AutoStream::always(io::stdout().lock()));
    match write(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {cause}"))
        }
        _ => Ok(()),
    }
}

/// A user's text on one line, cut to `limit` characters.
fn excerpt(text: &str, limit: usize) -> String {
    let text = host::printable(text.trim());
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}

//! Looking at jobs, and pausing them.

use joblock::host::{self, OptionKind, name_from_bytes};
use joblock::{Attempt, Pause, Status};
use pyo3::prelude::*;

use crate::answer::{Answer, Problem, call};
use crate::fields::Fields;
use crate::options::{Options, built_in};

#[pyfunction]
pub fn status(py: Python, name: &[u8], options: &Options) -> Answer<Fields> {
    call(py, || {
        let status = joblock::status(name_from_bytes(name)?, &options.0)?;
        Ok(Fields::from(&status))
    })
}

#[pyfunction]
pub fn statuses(py: Python, options: &Options) -> Answer<Vec<Fields>> {
    call(py, || Ok(fields_of(&host::readable_statuses(&options.0)?)))
}

#[pyfunction]
pub fn history(py: Python, name: &[u8], options: &Options) -> Answer<Vec<Fields>> {
    call(py, || {
        let runs = joblock::history(name_from_bytes(name)?, &options.0)?;
        Ok(runs.iter().map(Fields::from).collect())
    })
}

#[pyfunction]
pub fn output(
    py: Python,
    name: &[u8],
    run: Option<u64>,
    options: &Options,
) -> Answer<Option<Vec<u8>>> {
    call(py, || Ok(joblock::output(name_from_bytes(name)?, run, &options.0)?))
}

#[pyfunction]
pub fn declare(py: Python, name: &[u8], options: &Options) -> Answer<()> {
    call(py, || Ok(joblock::declare(name_from_bytes(name)?, &options.0)?))
}

#[pyfunction]
pub fn forget(py: Python, name: &[u8], options: &Options) -> Answer<bool> {
    call(py, || match joblock::forget(name_from_bytes(name)?, &options.0)? {
        Attempt::Won(was_known) => Ok(was_known),
        Attempt::Busy(holder) => Err(Problem::refused(holder)),
    })
}

/// With no name, this is for every job.
#[pyfunction]
pub fn pause(
    py: Python,
    name: Option<&[u8]>,
    duration: &Bound<PyAny>,
    reason: Option<&[u8]>,
    options: &Options,
) -> Answer<Vec<Fields>> {
    let duration = built_in(OptionKind::Duration, duration);
    call(py, || {
        let mut pause = Pause::new();
        if let Some(duration) = duration {
            let explain = |error| Problem::invalid(format!("invalid duration: {error}"));
            pause = pause.duration(duration.duration().map_err(explain)?);
        }
        if let Some(reason) = reason {
            pause = pause.reason(String::from_utf8_lossy(reason));
        }
        let running = match name {
            Some(name) => joblock::pause(name_from_bytes(name)?, &pause, &options.0)?,
            None => joblock::pause_all(&pause, &options.0)?,
        };
        Ok(fields_of(&running))
    })
}

/// With no name, this ends the pause of every job.
#[pyfunction]
pub fn resume(py: Python, name: Option<&[u8]>, options: &Options) -> Answer<bool> {
    call(py, || match name {
        Some(name) => Ok(joblock::resume(name_from_bytes(name)?, &options.0)?),
        None => Ok(joblock::resume_all(&options.0)?),
    })
}

fn fields_of(statuses: &[Status]) -> Vec<Fields> {
    statuses.iter().map(Fields::from).collect()
}

//! What a lock for the life of the process needs besides a request.

use joblock::host;
use pyo3::prelude::*;

use crate::answer::{Answer, call, run};
use crate::handle::Ending;

#[pyfunction]
pub fn adopt(py: Python, name: &[u8]) -> Answer<bool> {
    call(py, || Ok(joblock::adopt(host::name_from_bytes(name)?)?))
}

/// Notes the exception that is ending the process.
#[pyfunction]
pub fn report_exit(py: Python, ending: Ending, trace: Option<&[u8]>) {
    run(py, || host::report_exit(&ending.outcomes(), trace));
}

/// Records the ending of this process's runs now.
#[pyfunction]
pub fn record_exit(py: Python) {
    run(py, host::record_exit);
}

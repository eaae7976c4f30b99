//! `joblock._native`. The Python side and the stubs are in `python/joblock/`.

mod convert;
mod lock;

use joblock::host;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Name, Purpose, Request, raise};

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::lock::{Lock, Run};
    #[pymodule_export]
    use super::{adopt, record_exit, report_exit, single_instance, status, statuses};

    #[pymodule_export]
    const DEFERRED_WORK: &str = joblock::host::DEFERRED_WORK;
    #[pymodule_export]
    const SEES_EXIT_CODE: bool = joblock::host::SEES_EXIT_CODE;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        joblock::set_warning_handler(super::log);
        Ok(())
    }
}

fn log(message: &str) -> bool {
    let logged = Python::try_attach(|py| {
        let logger = py.import("logging")?.call_method1("getLogger", ("joblock",))?;
        logger.call_method1("warning", ("%s", message)).map(drop)
    });
    matches!(logged, Some(Ok(())))
}

/// Take the job's lock until the process ends. If another process has it, log who and return False.
#[pyfunction]
#[pyo3(signature = (name, **options))]
fn single_instance(py: Python, name: Name, options: Option<&Bound<PyDict>>) -> PyResult<bool> {
    let request = Request::new(name, options)?;
    watch_exit(py, request.attempt(py, None, joblock::single_instance)?)
}

/// After daemonising, make this process the holder of a single_instance lock, or return False.
#[pyfunction]
fn adopt(py: Python, name: Name) -> PyResult<bool> {
    watch_exit(py, py.detach(|| joblock::adopt(&name.0)).map_err(raise)?)
}

fn watch_exit(py: Python, held: bool) -> PyResult<bool> {
    if held {
        py.import("joblock._exit")?.call_method0("watch")?;
    }
    Ok(held)
}

/// Note the exception that is ending the process.
#[pyfunction]
fn report_exit(error: &Bound<PyAny>) {
    let outcomes = convert::outcomes(error);
    error.py().detach(|| host::report_exit(&outcomes));
}

/// Record the ending of this process's runs now.
#[pyfunction]
fn record_exit(py: Python) {
    py.detach(host::record_exit);
}

/// The job's status. Looking takes no lock, so it never makes a real run skip.
#[pyfunction]
#[pyo3(signature = (name, **options))]
fn status<'py>(
    py: Python<'py>,
    name: Name,
    options: Option<&Bound<PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let options = convert::options(Purpose::Look, options)?;
    convert::status(py, &py.detach(|| joblock::status(&name.0, &options)).map_err(raise)?)
}

/// The status of every job in the store, by name. A record that cannot be read is logged.
#[pyfunction]
#[pyo3(signature = (**options))]
fn statuses<'py>(
    py: Python<'py>,
    options: Option<&Bound<PyDict>>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let options = convert::options(Purpose::Look, options)?;
    let all = py.detach(|| host::readable_statuses(&options)).map_err(raise)?;
    all.iter().map(|status| convert::status(py, status)).collect()
}

//! Arguments, results and errors, between Python and the core.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use joblock::host::{self, Outcome};
use joblock::{ErrorKind, Options, Status};
use pyo3::exceptions::{PySystemExit, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt, PyString};
use pyo3::{import_exception, intern};

import_exception!(joblock, Busy);
import_exception!(joblock, InvalidArgument);
import_exception!(joblock, LockLost);
import_exception!(joblock, StoreError);

pub fn raise(error: joblock::Error) -> PyErr {
    match error.kind() {
        ErrorKind::Invalid => InvalidArgument::new_err(error.to_string()),
        ErrorKind::Lost => LockLost::new_err(error.to_string()),
        _ => StoreError::new_err(error.to_string()),
    }
}

pub fn busy(py: Python, holder: &Status) -> PyErr {
    status(py, holder).map_or_else(
        |error| error,
        |status| Busy::new_err((holder.busy_message(), status.unbind())),
    )
}

pub fn status<'py>(py: Python<'py>, status: &Status) -> PyResult<Bound<'py, PyAny>> {
    py.import(intern!(py, "joblock._status"))?
        .call_method1(intern!(py, "from_json"), (status.to_json(),))
}

/// What an exception that ends some work means for its record.
pub fn outcomes(error: &Bound<PyAny>) -> Vec<Outcome> {
    if error.is_instance_of::<PySystemExit>()
        && let Ok(code) = error.getattr("code")
    {
        return match code.extract::<Option<i64>>() {
            Ok(code) => vec![Outcome::Exit(code.unwrap_or(0))],
            Err(_) => vec![Outcome::Error(text(&code)), Outcome::Exit(1)],
        };
    }
    vec![thrown(error)]
}

pub fn thrown(error: &Bound<PyAny>) -> Outcome {
    let class = error.get_type().name().map(|name| name.to_string()).unwrap_or_default();
    Outcome::thrown(&class, &text(error))
}

/// `str(value)`, or nothing if that raises: a failure is recorded whatever its message does.
pub fn text(value: &Bound<PyAny>) -> String {
    value.str().map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
}

/// A job's name.
pub struct Name(pub String);

impl FromPyObject<'_, '_> for Name {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        let text = value.cast::<PyString>()?;
        let not_text =
            |cause| InvalidArgument::new_err(format!("the job name is not UTF-8: {cause}"));
        text.to_cow().map(|name| Self(name.into_owned())).map_err(not_text)
    }
}

/// A lock that is asked for.
pub struct Request {
    pub name: String,
    options: Options,
}

impl Request {
    pub fn new(name: Name, options: Option<&Bound<PyDict>>) -> PyResult<Self> {
        host::check_name(&name.0).map_err(raise)?;
        Ok(Self { name: name.0, options: self::options(Purpose::Take, options)? })
    }

    /// Calls `take` without the GIL. A wait ends when a signal handler or `check` raises.
    pub fn attempt<T: Send>(
        &self,
        py: Python,
        check: Option<Py<PyAny>>,
        take: fn(&str, &Options) -> joblock::Result<T>,
    ) -> PyResult<T> {
        let raised = Arc::new(OnceLock::new());
        let options = self.options.clone().cancel_when({
            let raised = raised.clone();
            move || {
                let checked = Python::try_attach(|py| {
                    py.check_signals()?;
                    check.as_ref().map_or(Ok(()), |check| check.call0(py).map(drop))
                });
                checked.is_some_and(|checked| checked.map_err(|error| raised.set(error)).is_err())
            }
        });
        py.detach(|| take(&self.name, &options)).map_err(|error| {
            raised.get().map_or_else(|| raise(error), |raised: &PyErr| raised.clone_ref(py))
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Take,
    Look,
}

pub fn options(purpose: Purpose, given: Option<&Bound<PyDict>>) -> PyResult<Options> {
    let mut options = Options::new();
    for (option, value) in given.into_iter().flat_map(|given| given.iter()) {
        let option = &*option.cast::<PyString>()?.to_string_lossy();
        let set: fn(Options, &str, &Bound<PyAny>) -> PyResult<Options> = match option {
            "store" => |options, _, value| Ok(options.store(value.extract::<PathBuf>()?)),
            "path" => |options, _, value| Ok(options.path(value.extract::<PathBuf>()?)),
            "key" => |options, _, value| Ok(options.key(key(value)?)),
            "stalled_after" => {
                |options, name, value| Ok(options.stalled_after(duration(name, value)?))
            }
            "overdue_after" => {
                |options, name, value| Ok(options.overdue_after(duration(name, value)?))
            }
            "wait" if purpose == Purpose::Take => {
                |options, name, value| Ok(options.wait(duration(name, value)?))
            }
            "fail_open" if purpose == Purpose::Take => {
                |options, _, value| Ok(options.fail_open(value.extract()?))
            }
            _ => {
                return Err(PyTypeError::new_err(format!(
                    "unexpected keyword argument '{option}'"
                )));
            }
        };
        if !value.is_none() {
            options =
                set(options, option, &value).map_err(|error| naming(value.py(), option, error))?;
        }
    }
    Ok(options)
}

fn naming(py: Python, option: &str, error: PyErr) -> PyErr {
    if error.is_instance_of::<PyTypeError>(py) {
        PyTypeError::new_err(format!("argument '{option}': {}", error.value(py)))
    } else {
        error
    }
}

fn key(value: &Bound<PyAny>) -> PyResult<String> {
    if value.is_instance_of::<PyInt>() && !value.is_instance_of::<PyBool>() {
        Ok(value.extract::<i128>()?.to_string())
    } else {
        value.extract()
    }
}

/// Seconds, or a `timedelta`.
fn duration(option: &str, value: &Bound<PyAny>) -> PyResult<Duration> {
    if value.is_instance_of::<PyBool>() {
        return Err(PyTypeError::new_err("must be seconds, not a bool; math.inf is for ever"));
    }
    let seconds = value.extract().or_else(|not_a_number: PyErr| {
        value.call_method0("total_seconds").map_err(|_| not_a_number)?.extract()
    })?;
    host::seconds(option, seconds).map_err(raise)
}

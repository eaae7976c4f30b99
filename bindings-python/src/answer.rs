//! What a call gives to Python: a value, or a problem for Python's `checked` to raise.

use joblock::{Error, Status};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::fields::Fields;
use crate::{collector, warnings};

/// Anything but a number or a string has to be returned in this.
pub struct Answer<T>(Result<T, Problem>);

impl<'py, T: IntoPyObject<'py>> IntoPyObject<'py> for Answer<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        collector::without(py, || match self.0 {
            Ok(value) => value.into_bound_py_any(py),
            Err(problem) => problem.into_bound_py_any(py),
        })
    }
}

impl Answer<()> {
    /// For a call that has no value, and so usually nothing to make.
    pub fn if_problem(self) -> Option<Self> {
        self.0.is_err().then_some(self)
    }
}

/// Calls the core without the GIL, and keeps its warnings for Python to log.
pub fn call<T: Send>(py: Python, action: impl FnOnce() -> Result<T, Problem> + Send) -> Answer<T> {
    run(py, action).into()
}

/// Like [`call`], for what cannot fail.
pub fn run<T: Send>(py: Python, action: impl FnOnce() -> T + Send) -> T {
    py.detach(|| warnings::queued(action))
}

impl<T, E: Into<Problem>> From<Result<T, E>> for Answer<T> {
    fn from(result: Result<T, E>) -> Self {
        Self(result.map_err(E::into))
    }
}

/// An exception that is yet to be raised.
#[pyclass(frozen, module = "joblock._native")]
pub struct Problem {
    /// `invalid`, `store`, `lost`, or `refused`.
    #[pyo3(get)]
    kind: &'static str,
    #[pyo3(get)]
    message: String,
    #[pyo3(get)]
    os_error: Option<i32>,
    status: Option<Box<Status>>,
}

#[pymethods]
impl Problem {
    /// The fields of a refusal's status.
    fn status(&self) -> Answer<Option<Fields>> {
        Answer(Ok(self.status.as_deref().map(Fields::from)))
    }
}

impl Problem {
    pub fn invalid(message: String) -> Self {
        Self { kind: "invalid", message, os_error: None, status: None }
    }

    pub fn refused(status: Box<Status>) -> Self {
        Self {
            kind: "refused",
            message: status.busy_message(),
            os_error: None,
            status: Some(status),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let kind = joblock::host::class_of(&error);
        Self { kind, message: error.to_string(), os_error: error.raw_os_error(), status: None }
    }
}

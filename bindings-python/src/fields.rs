//! Statuses and past runs, as values for Python to build its classes from.

use joblock::host::{self, Field};
use joblock::{PastRun, Status};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// Becomes a dict, and the same as a line of JSON.
pub struct Fields {
    fields: Vec<(String, Field)>,
    json: String,
}

impl From<&Status> for Fields {
    fn from(status: &Status) -> Self {
        Self { fields: host::fields(status), json: status.to_json() }
    }
}

impl From<&PastRun> for Fields {
    fn from(run: &PastRun) -> Self {
        Self { fields: host::fields(run), json: run.to_json() }
    }
}

/// A moment, which Python turns into a `datetime`.
#[pyclass(frozen, get_all, module = "joblock._native")]
pub struct Time {
    unix_microseconds: i64,
}

impl<'py> IntoPyObject<'py> for Fields {
    type Target = PyTuple;
    type Output = Bound<'py, PyTuple>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let dict = PyDict::new(py);
        for (key, field) in self.fields {
            dict.set_item(key, value(py, field)?)?;
        }
        (dict, self.json).into_pyobject(py)
    }
}

fn value(py: Python, field: Field) -> PyResult<Py<PyAny>> {
    match field {
        Field::Text(text) => text.into_py_any(py),
        Field::Integer(number) => number.into_py_any(py),
        Field::Real(number) => number.into_py_any(py),
        Field::Flag(flag) => flag.into_py_any(py),
        Field::Time(time) => Time { unix_microseconds: time.as_microsecond() }.into_py_any(py),
        Field::List(fields) => {
            let values = fields.into_iter().map(|field| value(py, field));
            values.collect::<PyResult<Vec<_>>>()?.into_py_any(py)
        }
    }
}

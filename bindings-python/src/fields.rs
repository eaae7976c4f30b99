//! Statuses and past runs, as values for Python to build its classes from.

use joblock::host::Field;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// Becomes a dict.
pub struct Fields(pub Vec<(String, Field)>);

/// A moment, which Python turns into a `datetime`.
#[pyclass(frozen, get_all, module = "joblock._native")]
pub struct Time {
    unix_microseconds: i64,
}

impl<'py> IntoPyObject<'py> for Fields {
    type Target = PyDict;
    type Output = Bound<'py, PyDict>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let dict = PyDict::new(py);
        for (key, field) in self.0 {
            dict.set_item(key, value(py, field)?)?;
        }
        Ok(dict)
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

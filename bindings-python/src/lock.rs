//! `with_lock` and `lock`. They are native so that no `KeyboardInterrupt` can come between taking a
//! lock and the code that will release it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use joblock::Attempt;
use joblock::host::{self, Outcome};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};

use crate::convert::{self, InvalidArgument, Name, Request, raise};

/// Return work(), run under the job's lock. If another run holds it, return on_busy(status) or None.
#[pyfunction]
#[pyo3(signature = (name, work, *, on_busy=None, **options))]
pub fn with_lock<'py>(
    name: Name,
    work: &Bound<'py, PyAny>,
    on_busy: Option<&Bound<'py, PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = work.py();
    if !work.is_callable() || on_busy.is_some_and(|on_busy| !on_busy.is_callable()) {
        return Err(PyTypeError::new_err("work and on_busy must be callable: pass f, not f()"));
    }
    let request = Request::new("with_lock", name, options)?;
    let lock = match (request.attempt(py, None, joblock::Lock::acquire)?, on_busy) {
        (Attempt::Won(lock), _) => lock,
        (Attempt::Busy(holder), Some(on_busy)) => {
            return on_busy.call1((convert::status(py, &holder)?,));
        }
        (Attempt::Busy(_), None) => return Ok(py.None().into_bound(py)),
    };
    let result = work.call0().and_then(refuse_deferred);
    finish(py, lock, result.as_ref().err().map(|error| error.value(py).as_any()))?;
    result
}

/// Return value, unless it is work that has yet to run.
#[pyfunction]
pub fn refuse_deferred(value: Bound<PyAny>) -> PyResult<Bound<PyAny>> {
    static DEFERRED: PyOnceLock<Py<PyTuple>> = PyOnceLock::new();
    let py = value.py();
    let deferred = DEFERRED.get_or_try_init(py, || {
        let types = py.import("types")?;
        let [a, b, c] = ["CoroutineType", "GeneratorType", "AsyncGeneratorType"]
            .map(|name| types.getattr(name));
        PyTuple::new(py, [a?, b?, c?]).map(Bound::unbind)
    })?;
    if !deferred.bind(py).contains(value.get_type())? {
        return Ok(value);
    }
    // This spares a coroutine's "never awaited" warning. An async generator has no `close`.
    let _ = value.call_method0("close");
    Err(InvalidArgument::new_err(host::DEFERRED_WORK))
}

/// Releases the lock. An exception on its way out goes on unchanged, so then a lost lock only warns.
fn finish(py: Python, lock: joblock::Lock, error: Option<&Bound<PyAny>>) -> PyResult<()> {
    let outcomes = error.map(convert::outcomes);
    py.detach(|| match outcomes {
        None => lock.release(),
        Some(outcomes) => {
            outcomes.iter().for_each(|outcome| lock.report(outcome));
            drop(lock);
            Ok(())
        }
    })
    .map_err(raise)
}

/// The job's lock, for `with` or `async with`. Entering raises Busy if another run holds it.
#[pyclass(frozen, name = "lock", module = "joblock")]
pub struct Lock {
    request: Request,
    entered: Mutex<Vec<Run>>,
}

#[pymethods]
impl Lock {
    #[new]
    #[pyo3(signature = (name, **options))]
    fn new(name: Name, options: Option<&Bound<PyDict>>) -> PyResult<Self> {
        Ok(Self { request: Request::new("lock", name, options)?, entered: Mutex::default() })
    }

    fn __enter__(&self, py: Python) -> PyResult<Run> {
        self._enter(py, None)
    }

    /// Like `__enter__`, but a wait ends when check() raises.
    fn _enter(&self, py: Python, check: Option<Py<PyAny>>) -> PyResult<Run> {
        let run = match self.request.attempt(py, check, joblock::Lock::acquire)? {
            Attempt::Won(lock) => {
                Run { number: lock.run_number(), lock: Arc::new(Mutex::new(Some(lock))) }
            }
            Attempt::Busy(holder) => return Err(convert::busy(py, &holder)),
        };
        locked(&self.entered).push(run.clone());
        Ok(run)
    }

    #[pyo3(signature = (_kind, error, _traceback, /))]
    fn __exit__(
        &self,
        py: Python,
        _kind: Py<PyAny>,
        error: Option<&Bound<PyAny>>,
        _traceback: Py<PyAny>,
    ) -> PyResult<()> {
        let run = locked(&self.entered).pop();
        let lock = run.and_then(|run| py.detach(|| locked(&run.lock).take()));
        lock.map_or(Ok(()), |lock| finish(py, lock, error))
    }

    fn __aenter__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        slf.py().import("joblock._async")?.call_method1("enter", (slf,))
    }

    #[pyo3(signature = (_kind, error, _traceback, /))]
    fn __aexit__<'py>(
        slf: &Bound<'py, Self>,
        _kind: Py<PyAny>,
        error: Py<PyAny>,
        _traceback: Py<PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        slf.py().import("joblock._async")?.call_method1("leave", (slf, error))
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        Ok(format!("<joblock.lock {}>", (&self.request.name).into_pyobject(py)?.repr()?))
    }
}

/// The run that a `with joblock.lock(...)` block is.
#[pyclass(frozen, module = "joblock")]
#[derive(Clone)]
pub struct Run {
    number: Option<u64>,
    lock: Arc<Mutex<Option<joblock::Lock>>>,
}

#[pymethods]
impl Run {
    /// Whether the lock is still ours.
    fn held(&self, py: Python) -> bool {
        py.detach(|| locked(&self.lock).as_ref().is_some_and(joblock::Lock::held))
    }

    /// The record's `run`, which can serve as a fencing token, or None if this run is not recorded.
    fn run_number(&self) -> Option<u64> {
        self.number
    }

    /// Make this run end as failed, without raising. The lock stays held.
    fn fail(&self, message: &Bound<PyAny>) -> PyResult<()> {
        let outcome = Outcome::Error(message.str()?.to_string_lossy().into_owned());
        message.py().detach(|| locked(&self.lock).iter().for_each(|lock| lock.report(&outcome)));
        Ok(())
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

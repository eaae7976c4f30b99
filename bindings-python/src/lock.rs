//! `lock`, which the other ways of holding a lock around some work are built on.
//!
//! The work is never called from here. An exiting interpreter ends its daemon threads by unwinding
//! their stacks, which aborts the process if a Rust frame is on one.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use joblock::Attempt;
use joblock::host::Outcome;
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{self, Name, Request, raise};

/// The job's lock, for `with` or `async with`. Entering raises Busy if another run holds it.
#[pyclass(frozen, name = "lock", module = "joblock")]
pub struct Lock {
    request: Request,
    /// Several blocks can be inside at once, when all but one run unlocked or have lost the lock.
    entered: Mutex<Vec<(Owner, Run)>>,
}

/// Who entered a block.
#[derive(PartialEq)]
enum Owner {
    Thread(ThreadId),
    Task(usize),
}

impl Owner {
    fn new(task: Option<usize>) -> Self {
        task.map_or_else(|| Self::Thread(thread::current().id()), Self::Task)
    }
}

#[pymethods]
impl Lock {
    #[new]
    #[pyo3(signature = (name, **options))]
    fn new(name: Name, options: Option<&Bound<PyDict>>) -> PyResult<Self> {
        Ok(Self { request: Request::new(name, options)?, entered: Mutex::default() })
    }

    fn __enter__(&self, py: Python) -> PyResult<Run> {
        self._enter(py, None, None)
    }

    /// Like `__enter__`, on behalf of the task with this id. A wait ends when check() raises.
    fn _enter(&self, py: Python, task: Option<usize>, check: Option<Py<PyAny>>) -> PyResult<Run> {
        let run = match self.request.attempt(py, check, joblock::Lock::acquire)? {
            Attempt::Won(lock) => {
                Run(Arc::new(Held { number: lock.run_number(), lock: Mutex::new(Some(lock)) }))
            }
            Attempt::Busy(holder) => return Err(convert::busy(py, &holder)),
        };
        locked(&self.entered).push((Owner::new(task), run.clone()));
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
        self._exit(py, None, error)
    }

    /// Like `__exit__`, on behalf of the task with this id.
    fn _exit(&self, py: Python, task: Option<usize>, error: Option<&Bound<PyAny>>) -> PyResult<()> {
        let run = self.leave(&Owner::new(task));
        let outcomes = error.map(convert::outcomes);
        py.detach(|| {
            let Some(lock) = run.and_then(|run| run.lock().take()) else { return Ok(()) };
            // An exception on its way out goes on unchanged, so then a lost lock only warns.
            let Some(outcomes) = outcomes else { return lock.release().map_err(raise) };
            outcomes.iter().for_each(|outcome| lock.report(outcome));
            Ok(())
        })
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

impl Lock {
    /// The run that `owner` entered last. A block may also be left by another than who entered it.
    fn leave(&self, owner: &Owner) -> Option<Run> {
        let mut entered = locked(&self.entered);
        let own = entered.iter().rposition(|(entered_by, _)| entered_by == owner);
        let index = own.or(entered.len().checked_sub(1))?;
        Some(entered.remove(index).1)
    }
}

/// The run that a `with joblock.lock(...)` block is.
#[pyclass(frozen, module = "joblock")]
#[derive(Clone)]
pub struct Run(Arc<Held>);

struct Held {
    number: Option<u64>,
    lock: Mutex<Option<joblock::Lock>>,
}

/// A block that was entered by hand and never left has not been seen to succeed.
impl Drop for Held {
    fn drop(&mut self) {
        let Some(lock) = locked(&self.lock).take() else { return };
        // SAFETY: this may be called at any time.
        if unsafe { pyo3::ffi::Py_IsInitialized() } == 0 {
            // The interpreter is exiting, and the core's exit handler will know how.
            std::mem::forget(lock);
        } else {
            lock.fail("the lock was discarded without a call to __exit__");
        }
    }
}

impl Run {
    fn lock(&self) -> MutexGuard<'_, Option<joblock::Lock>> {
        locked(&self.0.lock)
    }
}

#[pymethods]
impl Run {
    /// Whether the lock is still ours.
    fn held(&self, py: Python) -> bool {
        py.detach(|| self.lock().as_ref().is_some_and(joblock::Lock::held))
    }

    /// The record's `run`, in a database a fencing token, or None if this run is not recorded.
    fn run_number(&self) -> Option<u64> {
        self.0.number
    }

    /// Make this run end as failed, without raising. The lock stays held.
    fn fail(&self, message: &Bound<PyAny>) {
        let outcome = if message.is_instance_of::<PyBaseException>() {
            convert::thrown(message)
        } else {
            Outcome::Error(convert::text(message))
        };
        message.py().detach(|| self.lock().iter().for_each(|lock| lock.report(&outcome)));
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! A request for a lock, which Python drives a step at a time, and the lock that it wins.

use joblock::host::{self, Outcome, Scope};
use joblock::{Attempt, Lock};
use pyo3::prelude::*;

use crate::answer::{Answer, Problem, call, run};
use crate::handle::{Ending, Handle};
use crate::options::Options;

/// The lock stays in here, so that Python can still give it up if a signal's exception comes
/// between the winning step and the next statement.
#[pyclass(module = "joblock._native")]
pub struct Request {
    undecided: Option<host::Request>,
    lock: Option<Lock>,
    logs_refusal: bool,
}

/// Asks for a lock for a block in this task, or in the bare thread if `task` is 0.
#[pyfunction]
pub fn request(name: &[u8], options: &Options, task: u64, yields: bool) -> Answer<Request> {
    Request::new(name, options, Scope::task(task, yields)).into()
}

/// Asks for a lock for the life of the process.
#[pyfunction]
pub fn request_instance(name: &[u8], options: &Options) -> Answer<Request> {
    Request::new(name, options, Scope::process()).into()
}

impl Request {
    fn new(name: &[u8], options: &Options, scope: Scope) -> joblock::Result<Self> {
        let request = host::Request::new(host::name_from_bytes(name)?, &options.0, scope)?;
        Ok(Self { undecided: Some(request), lock: None, logs_refusal: scope == Scope::process() })
    }
}

#[pymethods]
impl Request {
    /// Tries once. `None` means that the caller should sleep and try again.
    fn step(&mut self, py: Python) -> Answer<Option<Handle>> {
        call(py, || {
            let Some(request) = &mut self.undecided else { return Ok(None) };
            let Some(attempt) = request.step()? else { return Ok(None) };
            self.undecided = None;
            let lock = match attempt {
                Attempt::Won(lock) => lock,
                Attempt::Busy(status) => {
                    if self.logs_refusal {
                        host::warn_of_refusal(&status);
                    }
                    return Err(Problem::refused(status));
                }
            };
            let handle = Handle(lock.handle());
            self.lock = Some(lock);
            Ok(Some(handle))
        })
    }

    fn sleep(&mut self, py: Python) -> Option<Answer<()>> {
        let request = self.undecided.as_mut()?;
        call(py, || Ok(request.sleep()?)).if_problem()
    }

    /// Gives up before the work has begun, and leaves no trace.
    fn retract(&mut self, py: Python) {
        run(py, || {
            self.undecided = None;
            if let Some(lock) = self.lock.take() {
                lock.retract();
            }
        });
    }

    /// The work has returned.
    fn finish(&mut self, py: Python) -> Option<Answer<()>> {
        let lock = self.lock.take()?;
        call(py, || Ok(lock.release()?)).if_problem()
    }

    /// The work is leaving by an exception.
    fn abort(&mut self, py: Python, ending: Ending) {
        if let Some(lock) = self.lock.take() {
            run(py, move || lock.abort(&ending.outcomes()));
        }
    }
}

/// A block that was entered and never left has not been seen to finish.
impl Drop for Request {
    fn drop(&mut self) {
        let Some(lock) = self.lock.take() else { return };
        // SAFETY: this may be called at any time.
        if unsafe { pyo3::ffi::Py_IsInitialized() } == 0 {
            // The interpreter is exiting, and the core's exit handler will know how.
            std::mem::forget(lock);
        } else {
            let reason = "the lock was discarded without a call to __exit__";
            lock.abort(&[Outcome::Error(reason.into())]);
        }
    }
}

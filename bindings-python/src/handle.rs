//! A handle on a run, and how its work ended.

use joblock::host::{self, Outcome};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::answer::{Answer, call, run};

#[pyclass(frozen, module = "joblock._native")]
pub struct Handle(pub joblock::Handle);

#[pymethods]
impl Handle {
    fn held(&self, py: Python) -> bool {
        run(py, || self.0.held())
    }

    fn stop_requested(&self, py: Python) -> bool {
        run(py, || self.0.stop_requested())
    }

    fn is_under_way(&self) -> bool {
        self.0.is_under_way()
    }

    fn run_number(&self) -> Option<u64> {
        self.0.run_number()
    }

    fn slot(&self) -> u32 {
        self.0.slot()
    }

    fn checkpoint(&self, py: Python) {
        run(py, || self.0.checkpoint());
    }

    fn fail(&self, py: Python, ending: Ending) {
        run(py, || self.0.fail_with(&ending.outcomes()));
    }

    fn keep_output(&self, py: Python, output: &[u8]) {
        run(py, || self.0.keep_output(output));
    }
}

/// The run of this job that is this task's own, or that of one that started it.
#[pyfunction]
pub fn current(py: Python, name: &[u8], lineage: &Bound<PyList>) -> Answer<Option<Handle>> {
    // To take a `Vec` would make a Python iterator, and so could start the collector.
    let lineage: Vec<u64> = lineage.iter().filter_map(|task| task.extract().ok()).collect();
    call(py, || Ok(host::current_in(host::name_from_bytes(name)?, &lineage).map(Handle)))
}

/// An exception's class, a message and an exit code, as far as each is known.
#[derive(FromPyObject)]
pub struct Ending(Option<Vec<u8>>, Option<Vec<u8>>, Option<i64>);

impl Ending {
    pub fn outcomes(&self) -> Vec<Outcome> {
        let Self(class, message, exit_code) = self;
        let class = class.as_deref().map(String::from_utf8_lossy);
        let message = message.as_deref().map(String::from_utf8_lossy);
        let mut outcomes = Vec::new();
        if let Some(class) = class {
            outcomes.push(Outcome::thrown(&class, &message.unwrap_or_default()));
        } else if let Some(message) = message {
            outcomes.push(Outcome::Error(message.into_owned()));
        }
        outcomes.extend(exit_code.map(Outcome::Exit));
        outcomes
    }
}

//! `joblock._native`. The API that users see is built on it in `python/joblock/`.
//!
//! No Python code may run above a Rust frame. An exiting interpreter ends its daemon threads by
//! unwinding their stacks, which aborts the process if a Rust frame is on one. So a function here
//! takes only built-in values and calls nothing back. Its warnings and errors are values too,
//! which Python logs and raises once the call has returned.

mod answer;
mod collector;
mod fields;
mod handle;
mod instance;
mod monitor;
mod options;
mod request;
mod warnings;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        answer::Problem,
        fields::Time,
        handle::{Handle, current},
        instance::{adopt, record_exit, report_exit},
        monitor::{declare, forget, history, output, pause, resume, status, statuses},
        options::{Options, check_name, options},
        request::{Request, request, request_instance},
        warnings::{next_warning, print_warning},
    };

    #[pymodule_export]
    const DEFERRED_WORK: &str = joblock::host::DEFERRED_WORK;
    #[pymodule_export]
    const EXIT_IN_SIGNAL_HANDLER: &str = joblock::host::EXIT_IN_SIGNAL_HANDLER;
    #[pymodule_export]
    const EXIT_OF_OTHER_WORK: &str = joblock::host::EXIT_OF_OTHER_WORK;
    #[pymodule_export]
    const SEES_EXIT_CODE: bool = joblock::host::SEES_EXIT_CODE;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        super::collector::set_up(module.py())?;
        module.add("OPTIONS", super::options::table())
    }
}

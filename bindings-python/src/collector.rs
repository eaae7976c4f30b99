//! Keeping Python's garbage collector from running above a Rust frame.
//!
//! Before Python 3.12, making an object can start the collector, which runs finalisers.

use std::sync::OnceLock;

use pyo3::prelude::*;

/// The `gc` module's built-in functions, where they are needed. The stable ABI of 3.9 has no others.
static SWITCH: OnceLock<Switch> = OnceLock::new();

struct Switch {
    is_enabled: Py<PyAny>,
    disable: Py<PyAny>,
    enable: Py<PyAny>,
}

pub fn set_up(py: Python) -> PyResult<()> {
    if py.version_info() < (3, 12) {
        let gc = py.import("gc")?;
        let switch = Switch {
            is_enabled: gc.getattr("isenabled")?.unbind(),
            disable: gc.getattr("disable")?.unbind(),
            enable: gc.getattr("enable")?.unbind(),
        };
        SWITCH.get_or_init(|| switch);
    }
    Ok(())
}

/// Runs `make` with the collector off. The GIL is held throughout, so no other thread can tell.
pub fn without<T>(py: Python, make: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    let Some(switch) = SWITCH.get() else { return make() };
    if !switch.is_enabled.call0(py)?.is_truthy(py)? {
        return make();
    }
    switch.disable.call0(py)?;
    let made = make();
    switch.enable.call0(py)?;
    made
}

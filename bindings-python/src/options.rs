//! Names and options, from Python to the core.

use joblock::host::{self, OptionKind, OptionSpec, Value};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};

use crate::answer::{Answer, Problem};

#[pyclass(frozen, module = "joblock._native")]
pub struct Options(pub joblock::Options);

/// Each option's name, its kind, and whether a status and `declare` take it.
pub fn table() -> Vec<(&'static str, String, bool, bool)> {
    let row = |spec: &OptionSpec| {
        (spec.name, format!("{:?}", spec.kind), spec.is_for_status(), spec.is_for_declaring())
    };
    host::OPTIONS.iter().map(row).collect()
}

#[pyfunction]
pub fn check_name(name: &[u8]) -> Option<Answer<()>> {
    let checked = host::name_from_bytes(name).and_then(host::check_name);
    Answer::from(checked).if_problem()
}

/// The options that these keywords give. The answer is `None` if a keyword is unknown or its value
/// is not of a built-in type that the option takes: Python has to convert that, or say what is wrong.
#[pyfunction]
pub fn options(keywords: &Bound<PyDict>) -> Answer<Option<Options>> {
    convert(keywords).into()
}

fn convert(keywords: &Bound<PyDict>) -> Result<Option<Options>, Problem> {
    let mut options = joblock::Options::new();
    for (keyword, value) in keywords {
        let Some(spec) = spec_of(&keyword) else { return Ok(None) };
        if value.is_none() {
            continue;
        }
        let Some(value) = built_in(spec.kind, &value) else { return Ok(None) };
        spec.set(&mut options, value)?;
    }
    host::check_options(&options)?;
    Ok(Some(Options(options)))
}

fn spec_of(keyword: &Bound<PyAny>) -> Option<&'static OptionSpec> {
    let keyword = keyword.cast::<PyString>().ok()?.to_cow().ok()?;
    host::OPTIONS.iter().find(|spec| spec.name == keyword)
}

/// `value`, if an option of this kind takes it as it is.
pub fn built_in(kind: OptionKind, value: &Bound<PyAny>) -> Option<Value> {
    use OptionKind::{Count, Duration, Flag, Key, Path, Period, Schedule, Time, Zone};

    match kind {
        Flag if value.is_exact_instance_of::<PyBool>() => value.extract().ok().map(Value::Flag),
        Count | Duration | Period | Time if value.is_exact_instance_of::<PyInt>() => {
            value.extract().ok().map(Value::Integer)
        }
        Duration | Period | Time if value.is_exact_instance_of::<PyFloat>() => {
            value.extract().ok().map(Value::Seconds)
        }
        Schedule if value.is_exact_instance_of::<PyList>() => {
            let text =
                |item: Bound<PyAny>| Some(item.cast::<PyString>().ok()?.to_cow().ok()?.into());
            value.cast::<PyList>().ok()?.iter().map(text).collect::<Option<_>>().map(Value::List)
        }
        Path | Key | Duration | Period | Time | Schedule | Zone
            if value.is_instance_of::<PyString>() =>
        {
            value.extract().ok().map(Value::Text)
        }
        _ => None,
    }
}

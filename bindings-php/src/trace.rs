//! An exception as text. No method can be called while one is pending, so this reads its properties.

use std::ffi::c_char;

use ext_php_rs::boxed::ZBox;
use ext_php_rs::types::{ZendHashTable, ZendObject, ZendStr, Zval};
use ext_php_rs::zend::{ClassEntry, ce};

/// A chain of previous exceptions can be made into a ring.
const MOST_CAUSES: usize = 20;

unsafe extern "C" {
    fn zend_read_property(
        scope: *const ClassEntry,
        object: *const ZendObject,
        name: *const c_char,
        length: usize,
        silent: bool,
        scratch: *mut Zval,
    ) -> *const Zval;
    fn zend_trace_to_string(trace: *const ZendHashTable, with_main: bool) -> *mut ZendStr;
}

/// What a run keeps of an exception.
#[derive(Clone)]
pub struct Thrown {
    pub class: String,
    pub message: String,
    pub trace: String,
}

impl Thrown {
    pub fn of(exception: &ZendObject) -> Self {
        Self { class: class_of(exception), message: message_of(exception), trace: of(exception) }
    }
}

/// An anonymous class's name goes on after a NUL, with where it was declared.
fn class_of(exception: &ZendObject) -> String {
    let name = exception.get_class_name().unwrap_or_default();
    name.split('\0').next().unwrap_or_default().to_owned()
}

fn message_of(exception: &ZendObject) -> String {
    text(&property(exception, "message"))
}

/// The traces of the exception and its causes, in PHP's order and form: the first cause leads.
fn of(exception: &ZendObject) -> String {
    let mut traces = vec![one_trace(exception)];
    let mut previous = property(exception, "previous");
    while let Some(cause) = previous.object().filter(|_| traces.len() <= MOST_CAUSES) {
        traces.push(one_trace(cause));
        previous = property(cause, "previous");
    }
    traces.reverse();
    traces.join("\nNext ")
}

/// Empties the brackets in each `#0 file(line): function(arguments)`. Arguments may be secrets.
pub fn without_arguments(trace: &str) -> String {
    let mut text = String::new();
    for line in trace.lines() {
        match start_of_arguments(line) {
            Some(start) => text.extend([&line[..start], ")\n"]),
            None => text.extend([line, "\n"]),
        }
    }
    text
}

fn start_of_arguments(line: &str) -> Option<usize> {
    if !line.starts_with('#') {
        return None;
    }
    let call = ["): ", "]: "].iter().filter_map(|end_of_place| line.find(end_of_place)).min()?;
    Some(call + line[call..].find('(')? + 1)
}

fn one_trace(exception: &ZendObject) -> String {
    let (class, message) = (class_of(exception), message_of(exception));
    let file = text(&property(exception, "file"));
    let line = property(exception, "line").long().unwrap_or_default();
    let frames = property(exception, "trace").array().map(frames).unwrap_or_default();
    format!("{class}: {message} in {file}:{line}\nStack trace:\n{frames}")
}

fn frames(trace: &ZendHashTable) -> String {
    // SAFETY: the engine returns a new string, which the box frees.
    let frames = unsafe { ZBox::from_raw(zend_trace_to_string(trace, true)) };
    without_arguments(&String::from_utf8_lossy(frames.as_bytes()))
}

fn property(exception: &ZendObject, name: &str) -> Zval {
    let scope = if exception.instance_of(ce::exception()) { ce::exception() } else { ce::error() };
    let mut scratch = Zval::new();
    // SAFETY: this is how `getMessage` reads one. The result is the property or `scratch`.
    let value = unsafe {
        zend_read_property(scope, exception, name.as_ptr().cast(), name.len(), true, &mut scratch)
            .as_ref()
    };
    value.map_or_else(Zval::null, |value| value.dereference().shallow_clone())
}

fn text(value: &Zval) -> String {
    let bytes = value.zend_str().map(ZendStr::as_bytes).unwrap_or_default();
    String::from_utf8_lossy(bytes).into_owned()
}

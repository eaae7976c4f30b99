//! Parameters, declared once for all the functions that share them, and read by PHP's own rules.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use ext_php_rs::args::Arg;
use ext_php_rs::builders::FunctionBuilder;
use ext_php_rs::flags::DataType;
use ext_php_rs::prelude::*;
use ext_php_rs::types::{ZendStr, Zval};
use ext_php_rs::zend::{self, ExecuteData, ce};
use joblock::{Options, host};

use self::Parameter::*;
use crate::engine;
use crate::errors::throw;

unsafe extern "C" {
    fn zend_parse_parameter(
        flags: c_int,
        number: u32,
        value: *mut Zval,
        kind: *const c_char,
        ...
    ) -> c_int;
    fn zend_wrong_parameters_count_error(least: u32, most: u32);
}

#[derive(Clone, Copy)]
pub enum Parameter {
    Name,
    Work,
    OnBusy,
    Store,
    Path,
    Key,
    Wait,
    FailOpen,
    StalledAfter,
    OverdueAfter,
}

impl Parameter {
    /// Its name, its type, and its default as PHP source.
    fn declaration(self) -> (&'static str, DataType, Option<&'static str>) {
        match self {
            Name => ("name", DataType::String, None),
            Work => ("work", DataType::Callable, None),
            OnBusy => ("onBusy", DataType::Callable, Some("null")),
            Store => ("store", DataType::String, Some("null")),
            Path => ("path", DataType::String, Some("null")),
            Key => ("key", DataType::Mixed, Some("null")),
            Wait => ("wait", DataType::Double, Some("0.0")),
            FailOpen => ("failOpen", DataType::Bool, Some("false")),
            StalledAfter => ("stalledAfter", DataType::Double, Some("null")),
            OverdueAfter => ("overdueAfter", DataType::Double, Some("null")),
        }
    }
}

fn required(parameters: &[Parameter]) -> usize {
    parameters.iter().take_while(|parameter| parameter.declaration().2.is_none()).count()
}

pub fn declare(
    name: &str,
    parameters: &[Parameter],
    handler: extern "C" fn(&mut ExecuteData, &mut Zval),
) -> FunctionBuilder<'static> {
    let declared = parameters.iter().map(|parameter| match parameter.declaration() {
        (name, kind, None) => Arg::new(name, kind),
        (name, kind, Some("null")) => Arg::new(name, kind).allow_null().default("null"),
        (name, kind, Some(default)) => Arg::new(name, kind).default(default),
    });
    declared
        .fold(FunctionBuilder::new(name, handler), FunctionBuilder::arg)
        .required_args(required(parameters))
}

/// What a function was called with.
#[derive(Default)]
pub struct Arguments<'a> {
    pub name: &'a str,
    pub work: Option<&'a Zval>,
    pub on_busy: Option<&'a Zval>,
    pub options: Options,
}

/// Runs a function's `body`, and returns its value or throws its error. A panic stops here.
pub fn handle(
    call: &mut ExecuteData,
    result: &mut Zval,
    parameters: &[Parameter],
    body: fn(Arguments) -> PhpResult<Zval>,
) {
    zend::run_handler(std::panic::AssertUnwindSafe(|| {
        match read(call, parameters).and_then(body) {
            Ok(value) => *result = value,
            Err(exception) => exception.throw(),
        }
    }));
}

/// The engine has matched named arguments to their places by now, and filled any gaps with defaults.
fn read<'a>(call: &'a mut ExecuteData, parameters: &[Parameter]) -> PhpResult<Arguments<'a>> {
    // SAFETY: in a call frame, this member of the union is the one in use.
    let count = unsafe { call.This.u2.num_args } as usize;
    if !(required(parameters)..=parameters.len()).contains(&count) {
        // SAFETY: this only throws.
        unsafe {
            zend_wrong_parameters_count_error(required(parameters) as u32, parameters.len() as u32)
        };
        return Err(already_thrown());
    }
    let mut read = Arguments::default();
    for (index, &parameter) in parameters[..count].iter().enumerate() {
        let (name, _, default) = parameter.declaration();
        // SAFETY: the frame has `count` arguments, which live until the function returns.
        let value = unsafe { call.zend_call_arg(index) }.ok_or_else(already_thrown)?;
        if value.is_null() && default == Some("null") {
            continue;
        }
        let value = Value { value, name, number: index as u32 + 1 };
        match parameter {
            Name => read.name = host::name_from_bytes(value.bytes()?).map_err(throw)?,
            Work => read.work = Some(value.callable()?),
            OnBusy => read.on_busy = Some(value.callable()?),
            Store => read.options = read.options.store(OsStr::from_bytes(value.bytes()?)),
            Path => read.options = read.options.path(OsStr::from_bytes(value.bytes()?)),
            Key => read.options = read.options.key(value.key()?),
            Wait => {
                read.options =
                    read.options.wait(value.duration()?).cancel_when(engine::handle_signals)
            }
            FailOpen => read.options = read.options.fail_open(value.parse(c"b", false)?),
            StalledAfter => read.options = read.options.stalled_after(value.duration()?),
            OverdueAfter => read.options = read.options.overdue_after(value.duration()?),
        }
    }
    Ok(read)
}

/// Throwing this does nothing while the engine's own exception is pending.
fn already_thrown() -> PhpException {
    "invalid arguments".into()
}

/// A method's only argument, as a string.
pub fn text(value: &Zval) -> PhpResult<String> {
    let mut copy = value.shallow_clone();
    Ok(String::from_utf8_lossy(Value { value: &mut copy, name: "message", number: 1 }.bytes()?)
        .into_owned())
}

struct Value<'a> {
    value: &'a mut Zval,
    name: &'static str,
    number: u32,
}

impl<'a> Value<'a> {
    /// Converts as any built-in function would, under the caller's `strict_types`.
    fn parse<T>(self, kind: &CStr, mut parsed: T) -> PhpResult<T> {
        // SAFETY: each caller pairs `kind` with the one C type that the engine stores for it.
        let failed = unsafe {
            zend_parse_parameter(0, self.number, self.value, kind.as_ptr(), &raw mut parsed)
        };
        if failed == 0 { Ok(parsed) } else { Err(already_thrown()) }
    }

    fn bytes(self) -> PhpResult<&'a [u8]> {
        self.parse(c"S", None::<&ZendStr>)?.map(ZendStr::as_bytes).ok_or_else(already_thrown)
    }

    fn duration(self) -> PhpResult<std::time::Duration> {
        if self.value.is_bool() {
            return Err(self.type_error("seconds, not a bool; INF is for ever"));
        }
        host::seconds(self.name, self.parse(c"d", 0.0_f64)?).map_err(throw)
    }

    fn callable(self) -> PhpResult<&'a Zval> {
        if self.value.is_callable() {
            Ok(self.value)
        } else {
            Err(self.type_error("a valid callback"))
        }
    }

    fn key(self) -> PhpResult<String> {
        let key =
            self.value.long().map(|number| number.to_string()).or_else(|| self.value.string());
        key.ok_or_else(|| self.type_error("an integer or a UTF-8 string"))
    }

    fn type_error(&self, wanted: &str) -> PhpException {
        PhpException::new(
            format!("Argument #{} (${}) must be {wanted}", self.number, self.name),
            0,
            ce::type_error(),
        )
    }
}

//! One argument, converted by PHP's own rules.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use ext_php_rs::prelude::*;
use ext_php_rs::types::{ZendLong, ZendObject, ZendStr, Zval};
use ext_php_rs::zend::ClassEntry;
use joblock::host::{OptionKind, Value};

use crate::errors::{invalid, throw};

unsafe extern "C" {
    fn zend_parse_parameter(
        flags: c_int,
        number: u32,
        value: *mut Zval,
        kind: *const c_char,
        ...
    ) -> c_int;
    fn zend_argument_type_error(number: u32, format: *const c_char, ...);
}

/// Throwing this does nothing while the engine's own exception is pending.
pub fn already_thrown() -> PhpException {
    "invalid arguments".into()
}

pub struct Argument<'a> {
    value: &'a mut Zval,
    number: u32,
}

impl<'a> Argument<'a> {
    pub fn new(value: &'a mut Zval, index: usize) -> Self {
        Self { value, number: index as u32 + 1 }
    }

    pub fn bytes(self) -> PhpResult<&'a [u8]> {
        self.parse(c"S", None::<&ZendStr>)?.map(ZendStr::as_bytes).ok_or_else(already_thrown)
    }

    pub fn text(self) -> PhpResult<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    pub fn run_number(self) -> PhpResult<u64> {
        let number = self.parse(c"l", 0 as ZendLong)?;
        number.try_into().map_err(|_| invalid(format!("there is no run {number}")))
    }

    pub fn callable(self) -> PhpResult<&'a Zval> {
        if self.value.is_callable() {
            Ok(self.value)
        } else {
            Err(self.type_error(c"a valid callback"))
        }
    }

    pub fn option(self, kind: OptionKind) -> PhpResult<Value> {
        match kind {
            OptionKind::Path | OptionKind::Zone => {
                Ok(Value::Text(OsStr::from_bytes(self.bytes()?).into()))
            }
            OptionKind::Flag => Ok(Value::Flag(self.parse(c"b", false)?)),
            OptionKind::Count => Ok(Value::Integer(self.parse(c"l", 0 as ZendLong)?)),
            OptionKind::Key => self.key(),
            OptionKind::Schedule => self.schedule(),
            OptionKind::Time => self.time(),
            OptionKind::Duration | OptionKind::Period => self.length_of_time(),
        }
    }

    /// A duration that is not one of the core's options.
    pub fn duration(self) -> PhpResult<Duration> {
        self.length_of_time()?.duration().map_err(throw)
    }

    fn key(self) -> PhpResult<Value> {
        match (self.value.long(), self.value.str()) {
            (Some(number), _) => Ok(Value::Integer(number)),
            (_, Some(text)) => Ok(Value::Text(text.into())),
            _ => Err(self.type_error(c"an integer or a UTF-8 string")),
        }
    }

    fn schedule(self) -> PhpResult<Value> {
        let text = |item: &Zval| item.dereference().string();
        let texts = match self.value.array() {
            Some(list) => list.values().map(text).collect(),
            None => text(self.value).map(|only| vec![only]),
        };
        texts.map(Value::List).ok_or_else(|| self.type_error(c"a string or a list of strings"))
    }

    fn time(self) -> PhpResult<Value> {
        let value = match self.instance_of("DateTimeInterface") {
            Some(time) => seconds_or_text(&time.try_call_method("getTimestamp", Vec::new())?),
            None => seconds_or_text(self.value),
        };
        value.ok_or_else(|| self.type_error(c"a DateTimeInterface, Unix seconds or ISO 8601 text"))
    }

    fn length_of_time(self) -> PhpResult<Value> {
        if let Some(interval) = self.instance_of("DateInterval") {
            return Ok(Value::Seconds(seconds_of(interval)?));
        }
        let wanted = c"seconds, text such as \"5m\", or a DateInterval; INF is for ever";
        seconds_or_text(self.value).ok_or_else(|| self.type_error(wanted))
    }

    fn instance_of(&self, class: &str) -> Option<&ZendObject> {
        let object = self.value.object()?;
        object.instance_of(ClassEntry::try_find(class)?).then_some(object)
    }

    /// Converts as any built-in function would, under the caller's `strict_types`.
    fn parse<T>(self, kind: &CStr, mut parsed: T) -> PhpResult<T> {
        // SAFETY: each caller pairs `kind` with the one C type that the engine stores for it.
        let failed = unsafe {
            zend_parse_parameter(0, self.number, self.value, kind.as_ptr(), &raw mut parsed)
        };
        if failed == 0 { Ok(parsed) } else { Err(already_thrown()) }
    }

    fn type_error(&self, wanted: &CStr) -> PhpException {
        // SAFETY: the format has one string, and this only throws.
        unsafe { zend_argument_type_error(self.number, c"must be %s".as_ptr(), wanted.as_ptr()) };
        already_thrown()
    }
}

/// A numeric string is a number, as it is to PHP. Null is zero, as it is for a `float` parameter.
fn seconds_or_text(value: &Zval) -> Option<Value> {
    if let Some(text) = value.zend_str() {
        let text = String::from_utf8_lossy(text.as_bytes());
        return Some(match text.trim().parse() {
            Ok(seconds) => Value::Seconds(seconds),
            Err(_) => Value::Text(text.into_owned().into()),
        });
    }
    if value.is_null() {
        return Some(Value::Seconds(0.0));
    }
    if let Some(seconds) = value.long() {
        return Some(Value::Seconds(seconds as f64));
    }
    value.double().map(Value::Seconds)
}

fn seconds_of(interval: &ZendObject) -> PhpResult<f64> {
    let part = |name| interval.get_property::<i64>(name).map(|number| number as f64);
    // Only the difference of two dates knows how many days its months had.
    let days = match part("days") {
        Ok(days) => days,
        Err(_) if part("y")? == 0.0 && part("m")? == 0.0 => part("d")?,
        Err(_) => {
            let problem = "a DateInterval with months or years has no fixed length: use days";
            return Err(invalid(problem));
        }
    };
    let minutes = (days * 24.0 + part("h")?) * 60.0 + part("i")?;
    let seconds = minutes * 60.0 + part("s")? + interval.get_property::<f64>("f")?;
    Ok(if part("invert")? == 0.0 { seconds } else { -seconds })
}

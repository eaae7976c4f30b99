//! The functions in the `Joblock` namespace.

use std::panic::AssertUnwindSafe;

use ext_php_rs::builders::FunctionBuilder;
use ext_php_rs::convert::IntoZval;
use ext_php_rs::flags::DataType;
use ext_php_rs::prelude::*;
use ext_php_rs::types::{ZendHashTable, Zval};
use ext_php_rs::zend::{self, CatchError};
use joblock::{Attempt, Status, host};
use serde_json::Value;

use crate::arguments::Arguments;
use crate::arguments::Parameter::{self, *};
use crate::engine;
use crate::errors::{lock_exception, throw};

/// The parameters of everything that takes a lock and has no work of its own.
pub const TAKE: &[Parameter] =
    &[Name, Store, Path, Key, Wait, FailOpen, StalledAfter, OverdueAfter];
const WITH_LOCK: &[Parameter] =
    &[Name, Work, OnBusy, Store, Path, Key, Wait, FailOpen, StalledAfter, OverdueAfter];
const STATUS: &[Parameter] = &[Name, Store, Path, Key, StalledAfter, OverdueAfter];

/// Declares a PHP function whose arguments go to `$body`.
macro_rules! function {
    ($name:literal, $parameters:expr, $body:expr) => {{
        extern "C" fn handler(
            call: &mut ext_php_rs::zend::ExecuteData,
            result: &mut ext_php_rs::types::Zval,
        ) {
            $crate::arguments::handle(call, result, $parameters, $body);
        }
        $crate::arguments::declare($name, $parameters, handler)
    }};
}
pub(crate) use function;

pub fn all() -> [FunctionBuilder<'static>; 5] {
    [
        (function!("Joblock\\with_lock", WITH_LOCK, with_lock), DataType::Mixed),
        (function!("Joblock\\single_instance", TAKE, single_instance), DataType::Bool),
        (function!("Joblock\\adopt", &[Name], adopt), DataType::Bool),
        (function!("Joblock\\status", STATUS, status), DataType::Array),
        (function!("Joblock\\statuses", &STATUS[1..], statuses), DataType::Array),
    ]
    .map(|(function, returns)| function.returns(returns, false, false))
}

fn with_lock(Arguments { name, work, on_busy, options }: Arguments) -> PhpResult<Zval> {
    let lock = match (joblock::Lock::acquire(name, &options).map_err(throw)?, on_busy) {
        (Attempt::Won(lock), _) => lock,
        (Attempt::Busy(holder), Some(on_busy)) => {
            return Ok(on_busy.try_call(vec![&array(&holder)?])?);
        }
        (Attempt::Busy(_), None) => return Ok(Zval::null()),
    };
    let work = || work.map_or(Ok(Zval::null()), |work| work.try_call(Vec::new()));
    let stopped = match zend::try_catch(AssertUnwindSafe(work)) {
        Ok(Ok(value)) if is_generator(&value) => {
            lock.fail(host::DEFERRED_WORK);
            return Err(lock_exception(host::DEFERRED_WORK.into()));
        }
        Ok(Ok(value)) => {
            return lock.release().map(|()| value.dereference().shallow_clone()).map_err(throw);
        }
        Ok(Err(thrown)) => Ok(thrown.into()),
        Err(CatchError::Bailout) => Err(()),
        Err(panic) => Ok(panic.to_string().into()),
    };
    engine::ending().iter().for_each(|outcome| lock.report(outcome));
    drop((lock, options));
    match stopped {
        Ok(exception) => Err(exception),
        // SAFETY: a fatal error goes on its way, over a frame that has nothing left to drop.
        Err(()) => unsafe { zend::bailout() },
    }
}

fn is_generator(value: &Zval) -> bool {
    value
        .dereference()
        .object()
        .is_some_and(|object| object.get_class_entry().name() == Some("Generator"))
}

fn single_instance(arguments: Arguments) -> PhpResult<Zval> {
    Ok(joblock::single_instance(arguments.name, &arguments.options)
        .map_err(throw)?
        .into_zval(false)?)
}

fn adopt(arguments: Arguments) -> PhpResult<Zval> {
    Ok(joblock::adopt(arguments.name).map_err(throw)?.into_zval(false)?)
}

fn status(arguments: Arguments) -> PhpResult<Zval> {
    array(&joblock::status(arguments.name, &arguments.options).map_err(throw)?)
}

fn statuses(arguments: Arguments) -> PhpResult<Zval> {
    let all = host::readable_statuses(&arguments.options).map_err(throw)?;
    Ok(all.iter().map(array).collect::<PhpResult<Vec<_>>>()?.into_zval(false)?)
}

/// The status as `json_decode` would give it.
fn array(status: &Status) -> PhpResult<Zval> {
    Ok(from_json(serde_json::from_str(&status.to_json()).map_err(|cause| cause.to_string())?)?)
}

fn from_json(value: Value) -> ext_php_rs::error::Result<Zval> {
    match value {
        Value::Null => Ok(Zval::null()),
        Value::Bool(flag) => flag.into_zval(false),
        Value::Number(number) if number.is_i64() => number.as_i64().into_zval(false),
        Value::Number(number) => number.as_f64().into_zval(false),
        Value::String(text) => text.into_zval(false),
        Value::Array(items) => {
            items.into_iter().map(from_json).collect::<Result<Vec<_>, _>>()?.into_zval(false)
        }
        Value::Object(fields) => {
            let mut array = ZendHashTable::new();
            fields.into_iter().try_for_each(|(key, value)| array.insert(key, from_json(value)?))?;
            array.into_zval(false)
        }
    }
}

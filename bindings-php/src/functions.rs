//! The functions in the `Joblock` namespace.

use std::panic::AssertUnwindSafe;

use ext_php_rs::binary::Binary;
use ext_php_rs::builders::FunctionBuilder;
use ext_php_rs::convert::IntoZval;
use ext_php_rs::flags::DataType::{self, Array, Bool, Mixed};
use ext_php_rs::prelude::*;
use ext_php_rs::types::{ZendHashTable, Zval};
use ext_php_rs::zend::{self, CatchError};
use joblock::Attempt;
use joblock::host::{self, Field, Scope};

use crate::ending::Ending;
use crate::errors::{invalid, lock_exception, throw};
use crate::parameters::Parameter::{For, Name, OnBusy, Reason, Run, Work};
use crate::parameters::{Arguments, function};
use crate::{attempt, deferred, fibers};

pub fn all() -> Vec<FunctionBuilder<'static>> {
    let returns =
        |kind: DataType, function: FunctionBuilder<'static>| function.returns(kind, false, false);
    vec![
        returns(Mixed, function!("Joblock\\with_lock", [Name, Work, OnBusy], All, with_lock)),
        returns(Bool, function!("Joblock\\single_instance", [Name], All, single_instance)),
        returns(Bool, function!("Joblock\\adopt", [Name], Nothing, adopt)),
        returns(Array, function!("Joblock\\status", [Name], ForStatus, status)),
        returns(Array, function!("Joblock\\statuses", [], ForStatus, statuses)),
        returns(Array, function!("Joblock\\history", [Name], Address, history)),
        returns(Array, function!("Joblock\\pause", [Name, For, Reason], Address, pause)),
        returns(Bool, function!("Joblock\\resume", [Name], Address, resume)),
        returns(Array, function!("Joblock\\pause_all", [For, Reason], Address, pause_all)),
        returns(Bool, function!("Joblock\\resume_all", [], Address, resume_all)),
        returns(DataType::Void, function!("Joblock\\declare", [Name], ForDeclaring, declare)),
        // A keyword can be called only with its namespace, and no stub can describe it.
        returns(DataType::Void, function!("Joblock\\declare_job", [Name], ForDeclaring, declare)),
        returns(Bool, function!("Joblock\\forget", [Name], Address, forget)),
        returns(DataType::String, function!("Joblock\\version", [], Nothing, version)),
        returns(Bool, function!("Joblock\\foresee", [Name], All, foresee)),
        function!("Joblock\\output", [Name, Run], Address, output).returns(
            DataType::String,
            false,
            true,
        ),
        function!("Joblock\\last_refusal", [], Nothing, last_refusal).returns(Array, false, true),
    ]
}

fn with_lock(Arguments { name, work, on_busy, options, .. }: Arguments) -> PhpResult<Zval> {
    let scope = Scope::call().in_task(fibers::this_one());
    let Some(lock) = attempt::take(name, &options, scope)? else {
        let Some(on_busy) = on_busy else { return Ok(Zval::null()) };
        let status = attempt::last_refusal();
        let answer = on_busy.try_call(vec![&refusal()?])?;
        attempt::set_refusal(status);
        return Ok(answer);
    };
    let work = || work.map_or(Ok(Zval::null()), |work| work.try_call(Vec::new()));
    match zend::try_catch(AssertUnwindSafe(work)) {
        Ok(Ok(value)) if deferred::is_unfinished_work(&value) => {
            Ending::failed(host::DEFERRED_WORK).abort(&lock);
            Err(invalid(host::DEFERRED_WORK))
        }
        Ok(Ok(value)) => {
            lock.finish().map_err(throw)?;
            attempt::set_refusal(None);
            Ok(value.dereference().shallow_clone())
        }
        Ok(Err(thrown)) => {
            let ending = Ending::pending().unwrap_or_else(|| Ending::failed(&thrown));
            ending.abort(&lock);
            Err(thrown.into())
        }
        Err(CatchError::Bailout) => {
            Ending::of_request().abort(&lock);
            drop((lock, options));
            // SAFETY: the jump goes on its way, over a frame that has nothing left to drop.
            unsafe { zend::bailout() }
        }
        Err(panic) => {
            Ending::failed(&panic).abort(&lock);
            Err(panic.to_string().into())
        }
    }
}

fn single_instance(arguments: Arguments) -> PhpResult<Zval> {
    let lock = attempt::take(arguments.name, &arguments.options, Scope::process())?;
    if let Some(refusal) = attempt::last_refusal() {
        host::warn_of_refusal(&refusal);
    }
    Ok(lock.is_some().into_zval(false)?)
}

fn adopt(arguments: Arguments) -> PhpResult<Zval> {
    let is_adopted = joblock::adopt(arguments.name).map_err(throw)?;
    Ok(is_adopted.into_zval(false)?)
}

fn last_refusal(_: Arguments) -> PhpResult<Zval> {
    refusal()
}

fn refusal() -> PhpResult<Zval> {
    match attempt::last_refusal() {
        Some(status) => array(host::fields(&*status)),
        None => Ok(Zval::null()),
    }
}

fn status(arguments: Arguments) -> PhpResult<Zval> {
    let status = joblock::status(arguments.name, &arguments.options).map_err(throw)?;
    array(host::fields(&status))
}

fn statuses(arguments: Arguments) -> PhpResult<Zval> {
    let all = host::readable_statuses(&arguments.options).map_err(throw)?;
    list(all.iter().map(|status| array(host::fields(status))))
}

fn history(arguments: Arguments) -> PhpResult<Zval> {
    let runs = joblock::history(arguments.name, &arguments.options).map_err(throw)?;
    list(runs.iter().map(|run| array(host::fields(run))))
}

fn pause(Arguments { name, pause, options, .. }: Arguments) -> PhpResult<Zval> {
    let holders = joblock::pause(name, &pause, &options).map_err(throw)?;
    list(holders.iter().map(|status| array(host::fields(status))))
}

fn resume(arguments: Arguments) -> PhpResult<Zval> {
    let was_paused = joblock::resume(arguments.name, &arguments.options).map_err(throw)?;
    Ok(was_paused.into_zval(false)?)
}

fn pause_all(Arguments { pause, options, .. }: Arguments) -> PhpResult<Zval> {
    let holders = joblock::pause_all(&pause, &options).map_err(throw)?;
    list(holders.iter().map(|status| array(host::fields(status))))
}

fn resume_all(arguments: Arguments) -> PhpResult<Zval> {
    let was_paused = joblock::resume_all(&arguments.options).map_err(throw)?;
    Ok(was_paused.into_zval(false)?)
}

fn declare(arguments: Arguments) -> PhpResult<Zval> {
    joblock::declare(arguments.name, &arguments.options).map_err(throw)?;
    Ok(Zval::null())
}

fn foresee(arguments: Arguments) -> PhpResult<Zval> {
    let refusal = host::foresee(arguments.name, &arguments.options).map_err(throw)?;
    Ok(refusal.is_some().into_zval(false)?)
}

fn forget(arguments: Arguments) -> PhpResult<Zval> {
    match joblock::forget(arguments.name, &arguments.options).map_err(throw)? {
        Attempt::Won(was_known) => Ok(was_known.into_zval(false)?),
        Attempt::Busy(holder) => Err(lock_exception(holder.busy_message())),
    }
}

fn output(Arguments { name, run, options, .. }: Arguments) -> PhpResult<Zval> {
    let output = joblock::output(name, run, &options).map_err(throw)?;
    Ok(output.map(Binary::new).into_zval(false)?)
}

fn version(_: Arguments) -> PhpResult<Zval> {
    Ok(env!("CARGO_PKG_VERSION").into_zval(false)?)
}

/// What `json_decode` would give for the same status or past run.
fn array(fields: Vec<(String, Field)>) -> PhpResult<Zval> {
    let mut array = ZendHashTable::new();
    for (key, field) in fields {
        array.insert(key, value(field)?)?;
    }
    Ok(array.into_zval(false)?)
}

fn list(items: impl Iterator<Item = PhpResult<Zval>>) -> PhpResult<Zval> {
    Ok(items.collect::<PhpResult<Vec<_>>>()?.into_zval(false)?)
}

fn value(field: Field) -> PhpResult<Zval> {
    Ok(match field {
        Field::Text(text) => text.into_zval(false)?,
        Field::Integer(number) => number.into_zval(false)?,
        Field::Real(number) => number.into_zval(false)?,
        Field::Flag(flag) => flag.into_zval(false)?,
        Field::Time(time) => host::format_time(time).to_string().into_zval(false)?,
        Field::List(items) => list(items.into_iter().map(value))?,
    })
}

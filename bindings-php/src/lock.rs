//! `Joblock\Lock`.

use ext_php_rs::builders::ClassBuilder;
use ext_php_rs::convert::IntoZval;
use ext_php_rs::flags::{ClassFlags, MethodFlags};
use ext_php_rs::prelude::*;
use ext_php_rs::types::{ZendObject, Zval};
use ext_php_rs::zend::{ExecutorGlobals, ce};
use joblock::host::Outcome;

use crate::arguments::{self, Arguments};
use crate::engine;
use crate::errors::throw;
use crate::functions::{TAKE, function};

#[php_class]
#[php(name = "Joblock\\Lock", flags = ClassFlags::Final, modifier = declare_acquire)]
pub struct Lock {
    lock: Option<joblock::Lock>,
    number: Option<i64>,
    /// An exception that was already on its way out before this lock was taken: not its failure.
    earlier_exception: Option<u32>,
    /// Likewise, how the request had ended if the lock was taken in a shutdown function.
    earlier_ending: Vec<Outcome>,
}

fn declare_acquire(class: ClassBuilder) -> ClassBuilder {
    let acquire = function!("acquire", TAKE, acquire).returns(Lock::TYPE, false, true);
    class.method(acquire, MethodFlags::Public | MethodFlags::Static)
}

fn acquire(arguments: Arguments) -> PhpResult<Zval> {
    let attempt = joblock::Lock::acquire(arguments.name, &arguments.options).map_err(throw)?;
    let lock = attempt.won().map(|lock| Lock {
        number: lock.run_number().and_then(|number| number.try_into().ok()),
        lock: Some(lock),
        earlier_exception: engine::exception_awaiting_finally().map(ZendObject::get_id),
        earlier_ending: engine::ending(),
    });
    Ok(lock.into_zval(false)?)
}

#[php_impl]
impl Lock {
    pub fn release(&mut self) -> PhpResult<()> {
        let Some(lock) = self.lock.take() else { return Ok(()) };
        match engine::exception_awaiting_finally() {
            // It goes on unchanged, so then a lost lock only warns.
            Some(thrown) if Some(thrown.get_id()) != self.earlier_exception => {
                lock.report(&engine::failure(thrown));
                Ok(())
            }
            _ => lock.release().map_err(throw),
        }
    }

    pub fn fail(&self, message: &Zval) -> PhpResult<()> {
        let Some(lock) = &self.lock else { return Ok(()) };
        // Even a bad argument must not let a failed run pass for complete.
        lock.fail("");
        match message.object().filter(|object| object.instance_of(ce::throwable())) {
            Some(thrown) => lock.report(&engine::failure(thrown)),
            None => lock.fail(arguments::text(message)?),
        }
        Ok(())
    }

    pub fn held(&self) -> bool {
        self.lock.as_ref().is_some_and(joblock::Lock::held)
    }

    pub fn run_number(&self) -> Option<i64> {
        self.number
    }
}

/// A handle that goes out of scope may be doing so because of an exception or an `exit`.
impl Drop for Lock {
    fn drop(&mut self) {
        let Some(lock) = &self.lock else { return };
        let ending = engine::ending();
        if ExecutorGlobals::has_exception() || ending != self.earlier_ending {
            ending.iter().for_each(|outcome| lock.report(outcome));
        }
    }
}

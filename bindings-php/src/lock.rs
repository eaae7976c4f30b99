//! `Joblock\Lock`.

use std::rc::Rc;

use ext_php_rs::builders::ClassBuilder;
use ext_php_rs::convert::IntoZval;
use ext_php_rs::flags::{ClassFlags, MethodFlags};
use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::ce;
use joblock::Handle;
use joblock::host::{self, Outcome, Scope};

use crate::argument::Argument;
use crate::ending::Ending;
use crate::errors::{invalid, throw};
use crate::parameters::Parameter::Name;
use crate::parameters::{Arguments, function};
use crate::request::Acquired;
use crate::{attempt, discard, fibers};

#[php_class]
#[php(name = "Joblock\\Lock", flags = ClassFlags::Final, modifier = declare_constructors)]
pub struct Lock {
    handle: Handle,
    /// Nothing for a `Lock::current`, which cannot release.
    acquired: Option<Rc<Acquired>>,
    /// A lock that ended with an object that is never stored would leave the work unlocked.
    lasts_the_request: bool,
}

fn declare_constructors(class: ClassBuilder) -> ClassBuilder {
    let flags = MethodFlags::Public | MethodFlags::Static;
    let acquire = function!("acquire", [Name], All, acquire).returns(Lock::TYPE, false, true);
    let current = function!("current", [Name], Nothing, current).returns(Lock::TYPE, false, true);
    class.method(acquire, flags).method(current, flags)
}

fn acquire(arguments: Arguments) -> PhpResult<Zval> {
    // A PHP object cannot leave its thread, and no wait lets other code run, not even another fiber.
    let scope = Scope::task(fibers::this_one(), false);
    let lock = attempt::take(arguments.name, &arguments.options, scope)?;
    let Some(lock) = lock else { return Ok(Zval::null()) };
    let (handle, acquired) = (lock.handle(), Some(Acquired::new(lock)));
    let lasts_the_request = discard::result_is_discarded();
    Ok(Lock { handle, acquired, lasts_the_request }.into_zval(false)?)
}

fn current(arguments: Arguments) -> PhpResult<Zval> {
    let handle = host::current_in(arguments.name, &fibers::lineage());
    let lock = handle.map(|handle| Lock { handle, acquired: None, lasts_the_request: false });
    Ok(lock.into_zval(false)?)
}

#[php_impl]
impl Lock {
    pub fn release(&self) -> PhpResult<()> {
        match &self.acquired {
            Some(acquired) => acquired.release().map_err(throw),
            None => Err(invalid("a handle from Lock::current cannot release")),
        }
    }

    pub fn fail(&self, message: &Zval) -> PhpResult<()> {
        // Even a bad argument, or a `__toString` that releases, must not leave the run complete.
        self.handle.report(&Outcome::Error(String::new()));
        match message.object().filter(|object| object.instance_of(ce::throwable())) {
            Some(thrown) => Ending::thrown(thrown).fail(&self.handle),
            None => self.handle.fail(Argument::new(&mut message.shallow_clone(), 0).text()?),
        }
        Ok(())
    }

    pub fn checkpoint(&self) {
        self.handle.checkpoint();
    }

    pub fn held(&self) -> bool {
        self.handle.held()
    }

    pub fn stop_requested(&self) -> bool {
        self.handle.stop_requested()
    }

    pub fn run_number(&self) -> Option<i64> {
        self.handle.run_number().and_then(|number| number.try_into().ok())
    }

    pub fn slot(&self) -> u32 {
        self.handle.slot()
    }
}

/// An object that goes out of scope may be doing so because of an exception or an `exit`.
impl Drop for Lock {
    fn drop(&mut self) {
        if let Some(acquired) = self.acquired.as_ref().filter(|_| !self.lasts_the_request) {
            acquired.abort();
        }
    }
}

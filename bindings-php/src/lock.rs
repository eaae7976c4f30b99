//! `Joblock\Lock`.

use ext_php_rs::binary_slice::BinarySlice;
use ext_php_rs::builders::ClassBuilder;
use ext_php_rs::convert::IntoZval;
use ext_php_rs::flags::{ClassFlags, MethodFlags};
use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;

use crate::arguments::Arguments;
use crate::engine;
use crate::errors::throw;
use crate::functions::{TAKE, function};

#[php_class]
#[php(name = "Joblock\\Lock", flags = ClassFlags::Final, modifier = declare_acquire)]
pub struct Lock {
    lock: Option<joblock::Lock>,
    number: Option<i64>,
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
    });
    Ok(lock.into_zval(false)?)
}

#[php_impl]
impl Lock {
    pub fn release(&mut self) -> PhpResult<()> {
        self.lock.take().map_or(Ok(()), joblock::Lock::release).map_err(throw)
    }

    pub fn fail(&self, message: BinarySlice<u8>) {
        self.lock.iter().for_each(|lock| lock.fail(String::from_utf8_lossy(&message)));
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
        if let Some(lock) = &self.lock {
            engine::ending().iter().for_each(|outcome| lock.report(outcome));
        }
    }
}

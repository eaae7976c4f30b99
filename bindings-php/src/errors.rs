//! The exceptions.

use ext_php_rs::class::RegisteredClass;
use ext_php_rs::prelude::*;
use ext_php_rs::zend::ClassEntry;
use joblock::ErrorKind;

unsafe extern "C" {
    static spl_ce_RuntimeException: &'static ClassEntry;
}

fn runtime_exception() -> &'static ClassEntry {
    // SAFETY: SPL is always built in, and sets this before any shared extension starts.
    unsafe { spl_ce_RuntimeException }
}

fn lock_exception() -> &'static ClassEntry {
    LockException::get_metadata().ce()
}

#[php_class]
#[php(name = "Joblock\\LockException", extends(ce = runtime_exception, stub = "\\RuntimeException"))]
#[derive(Default)]
pub struct LockException;

#[php_class]
#[php(name = "Joblock\\LockLostException", extends(ce = lock_exception, stub = "LockException"))]
#[derive(Default)]
pub struct LockLostException;

pub fn throw(error: joblock::Error) -> PhpException {
    match error.kind() {
        ErrorKind::Lost => PhpException::from_class::<LockLostException>(error.to_string()),
        _ => PhpException::from_class::<LockException>(error.to_string()),
    }
}

//! The exceptions. They are plain classes, with no Rust value inside, so that the engine gives them
//! their constructor, file, line and trace.

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use ext_php_rs::builders::ClassBuilder;
use ext_php_rs::prelude::*;
use ext_php_rs::zend::ClassEntry;
use joblock::ErrorKind;

unsafe extern "C" {
    static spl_ce_RuntimeException: &'static ClassEntry;
}

static LOCK_EXCEPTION: AtomicPtr<ClassEntry> = AtomicPtr::new(std::ptr::null_mut());
static LOCK_LOST_EXCEPTION: AtomicPtr<ClassEntry> = AtomicPtr::new(std::ptr::null_mut());

pub fn declare() -> ext_php_rs::error::Result<()> {
    // SAFETY: SPL is always built in, and sets this before any shared extension starts.
    let runtime_exception = || unsafe { spl_ce_RuntimeException };
    ClassBuilder::new("Joblock\\LockException")
        .extends((runtime_exception, "\\RuntimeException"))
        .registration(|class, _no_methods| LOCK_EXCEPTION.store(class, Relaxed))
        .register()?;
    ClassBuilder::new("Joblock\\LockLostException")
        .extends((|| declared(&LOCK_EXCEPTION), "LockException"))
        .registration(|class, _no_methods| LOCK_LOST_EXCEPTION.store(class, Relaxed))
        .register()
}

fn declared(class: &AtomicPtr<ClassEntry>) -> &'static ClassEntry {
    // SAFETY: `declare` ran when the module started, and its classes last until the module ends.
    unsafe { &*class.load(Relaxed) }
}

pub fn lock_exception(message: String) -> PhpException {
    PhpException::new(message, 0, declared(&LOCK_EXCEPTION))
}

pub fn throw(error: joblock::Error) -> PhpException {
    match error.kind() {
        ErrorKind::Lost => PhpException::new(error.to_string(), 0, declared(&LOCK_LOST_EXCEPTION)),
        _ => lock_exception(error.to_string()),
    }
}

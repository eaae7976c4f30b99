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
static INVALID_ARGUMENT: AtomicPtr<ClassEntry> = AtomicPtr::new(std::ptr::null_mut());
static STORE_EXCEPTION: AtomicPtr<ClassEntry> = AtomicPtr::new(std::ptr::null_mut());
static LOCK_LOST_EXCEPTION: AtomicPtr<ClassEntry> = AtomicPtr::new(std::ptr::null_mut());

pub fn declare() -> ext_php_rs::error::Result<()> {
    // SAFETY: SPL is always built in, and sets this before any shared extension starts.
    let runtime_exception = || unsafe { spl_ce_RuntimeException };
    ClassBuilder::new("Joblock\\LockException")
        .extends((runtime_exception, "\\RuntimeException"))
        .registration(|class, _no_methods| LOCK_EXCEPTION.store(class, Relaxed))
        .register()?;
    let subclass =
        |name| ClassBuilder::new(name).extends((|| declared(&LOCK_EXCEPTION), "LockException"));
    subclass("Joblock\\InvalidArgumentException")
        .registration(|class, _no_methods| INVALID_ARGUMENT.store(class, Relaxed))
        .register()?;
    subclass("Joblock\\StoreException")
        .registration(|class, _no_methods| STORE_EXCEPTION.store(class, Relaxed))
        .register()?;
    subclass("Joblock\\LockLostException")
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

pub fn invalid(message: impl Into<String>) -> PhpException {
    PhpException::new(message.into(), 0, declared(&INVALID_ARGUMENT))
}

/// Its code is the system's, if that gave one.
pub fn throw(error: joblock::Error) -> PhpException {
    let class = match error.kind() {
        ErrorKind::Invalid => &INVALID_ARGUMENT,
        ErrorKind::Lost => &LOCK_LOST_EXCEPTION,
        _ => &STORE_EXCEPTION,
    };
    PhpException::new(error.to_string(), error.raw_os_error().unwrap_or(0), declared(class))
}

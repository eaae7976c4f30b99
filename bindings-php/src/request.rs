//! The runs that the present request has under way, so that its end can end them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ext_php_rs::zend::ExecutorGlobals;
use joblock::{Lock, host};

use crate::ending::{Ending, Start};
use crate::{attempt, departure};

thread_local! {
    static ACQUIRED: RefCell<Vec<Rc<Acquired>>> = const { RefCell::new(Vec::new()) };
    static HID_ARGUMENTS: Cell<bool> = const { Cell::new(false) };
}

/// A run of `Lock::acquire`. Nothing brackets its work, so how it ended is read from the engine.
pub struct Acquired {
    lock: Lock,
    start: Start,
}

impl Acquired {
    pub fn new(lock: Lock) -> Rc<Self> {
        let acquired = Rc::new(Self { lock, start: Start::now() });
        ACQUIRED.with_borrow_mut(|all| all.push(acquired.clone()));
        hide_arguments_from_traces();
        acquired
    }

    pub fn release(&self) -> joblock::Result<()> {
        let Some(ending) = self.take_ending() else { return Ok(()) };
        if ending.is_failure() {
            ending.abort(&self.lock);
            return Ok(());
        }
        self.lock.finish()
    }

    /// Releases where nothing can be thrown.
    pub fn abort(&self) {
        if let Some(ending) = self.take_ending() {
            ending.abort(&self.lock);
        }
    }

    /// Unlists the run and says how it ended, the first time that this is called.
    fn take_ending(&self) -> Option<Ending> {
        let is_this = |other: &Rc<Self>| std::ptr::eq(&**other, self);
        let index = ACQUIRED.with_borrow(|all| all.iter().rposition(is_this))?;
        ACQUIRED.with_borrow_mut(|all| all.remove(index));
        if ACQUIRED.with_borrow(Vec::is_empty) && HID_ARGUMENTS.take() {
            ExecutorGlobals::get_mut().exception_ignore_args = false;
        }
        Some(Ending::since(&self.start))
    }
}

/// A trace keeps the arguments of every call in it alive. With a `Lock` among them, the lock would
/// outlast the work that threw, and end later as if nothing had happened.
fn hide_arguments_from_traces() {
    let mut globals = ExecutorGlobals::get_mut();
    if !globals.exception_ignore_args {
        globals.exception_ignore_args = true;
        HID_ARGUMENTS.set(true);
    }
}

/// This runs however the request ends, also when a fatal error has jumped over every destructor.
pub fn end() {
    while let Some(acquired) = ACQUIRED.with_borrow(|all| all.last().cloned()) {
        acquired.abort();
    }
    let ending = Ending::of_daemon();
    host::end_request(ending.outcomes(), ending.trace());
    attempt::set_refusal(None);
    departure::end_request();
}

//! Trying for a lock, with PHP's signal handlers running during the wait.

use std::cell::RefCell;

use ext_php_rs::prelude::*;
use ext_php_rs::types::ZendCallable;
use ext_php_rs::zend::{self, ExecutorGlobals};
use joblock::host::{Request, Scope};
use joblock::{Attempt, Lock, Options, Status};

use crate::argument::already_thrown;
use crate::engine;
use crate::errors::throw;

thread_local! {
    static LAST_REFUSAL: RefCell<Option<Box<Status>>> = const { RefCell::new(None) };
}

/// The lock, or nothing if it was refused: [`last_refusal`] then says why.
pub fn take(name: &str, options: &Options, scope: Scope) -> PhpResult<Option<Lock>> {
    set_refusal(None);
    let scope = if engine::has_neighbours() { scope.in_request() } else { scope };
    let mut request = Request::new(name, options, scope).map_err(throw)?;
    loop {
        match request.step().map_err(throw)? {
            Some(Attempt::Won(lock)) => {
                // A signal handler may have been refused in the meantime.
                set_refusal(None);
                return Ok(Some(lock));
            }
            Some(Attempt::Busy(status)) => {
                set_refusal(Some(status));
                return Ok(None);
            }
            None => request.sleep().map_err(throw)?,
        }
        if zend::try_catch(run_signal_handlers).is_err() {
            drop(request);
            // SAFETY: a handler's fatal error goes on its way, and what it skips is only memory.
            unsafe { zend::bailout() }
        }
        if ExecutorGlobals::has_exception() {
            return Err(already_thrown());
        }
    }
}

pub fn last_refusal() -> Option<Box<Status>> {
    LAST_REFUSAL.with_borrow(Clone::clone)
}

/// A call sets this as it returns, since its work or its `onBusy` may have made calls of its own.
pub fn set_refusal(refusal: Option<Box<Status>>) {
    LAST_REFUSAL.set(refusal);
}

/// Runs the handlers that `pcntl_async_signals` would have run by now, were we not in a wait.
fn run_signal_handlers() {
    let call = |name| ZendCallable::try_from_name(name)?.try_call(Vec::new());
    if call("pcntl_async_signals").is_ok_and(|enabled| enabled.is_true()) {
        // An exception from a handler stays pending.
        let _ = call("pcntl_signal_dispatch");
    }
}

//! Which fibers have not run to their end.

use std::cell::Cell;
use std::ffi::c_void;

use ext_php_rs::types::ZendObject;
use ext_php_rs::zend::ExecutorGlobals;

type Observer = extern "C" fn(context: *mut c_void);

unsafe extern "C" {
    fn zend_observer_fiber_init_register(observer: Observer);
    fn zend_observer_fiber_destroy_register(observer: Observer);
}

/// How the engine's `zend_fiber` begins.
#[repr(C)]
struct Fiber {
    object: ZendObject,
    flags: u8,
}

thread_local! {
    static UNFINISHED: Cell<u64> = const { Cell::new(0) };
    static ABANDONED: Cell<u64> = const { Cell::new(0) };
}

pub fn observe() {
    extern "C" fn started(_context: *mut c_void) {
        UNFINISHED.set(UNFINISHED.get() + 1);
    }
    /// The fiber that has ended is still the active one.
    extern "C" fn ended(_context: *mut c_void) {
        UNFINISHED.set(UNFINISHED.get().saturating_sub(1));
        if this_one_is_abandoned() {
            ABANDONED.set(ABANDONED.get() + 1);
        }
    }
    // SAFETY: these only add to a list, and are called while the module starts.
    unsafe {
        zend_observer_fiber_init_register(started);
        zend_observer_fiber_destroy_register(ended);
    }
}

/// After a fatal error, the fibers of the request before never end.
pub fn start_request() {
    UNFINISHED.set(0);
}

pub fn any_unfinished() -> bool {
    UNFINISHED.get() > 0
}

/// How many were ever destroyed in mid-work.
pub fn abandoned() -> u64 {
    ABANDONED.get()
}

/// Whether the running fiber has been resumed only to be destroyed.
pub fn this_one_is_abandoned() -> bool {
    const DESTROYED: u8 = 1 << 2;
    let active = ExecutorGlobals::get().active_fiber.cast::<Fiber>();
    // SAFETY: the engine keeps this pointer at the running fiber, or NULL.
    unsafe { active.as_ref() }.is_some_and(|fiber| fiber.flags & DESTROYED != 0)
}

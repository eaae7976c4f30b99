//! Which fiber started which, and which have not run to their end.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_void;

use ext_php_rs::types::ZendObject;
use ext_php_rs::zend::ExecutorGlobals;

/// Each fiber of an endless chain would otherwise remember more than the last.
const LONGEST_LINEAGE: usize = 64;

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
    static STARTED: Cell<u64> = const { Cell::new(0) };
    /// By the address of a fiber's context, which a later fiber may get again.
    static LINEAGES: RefCell<BTreeMap<usize, Vec<u64>>> = const { RefCell::new(BTreeMap::new()) };
}

pub fn observe() {
    /// The code that is starting the fiber is still running.
    extern "C" fn started(context: *mut c_void) {
        UNFINISHED.set(UNFINISHED.get() + 1);
        STARTED.set(STARTED.get() + 1);
        let mut lineage = lineage();
        lineage.insert(0, STARTED.get());
        lineage.truncate(LONGEST_LINEAGE);
        LINEAGES.with_borrow_mut(|all| all.insert(context.addr(), lineage));
    }
    /// The fiber that has ended is still the active one.
    extern "C" fn ended(context: *mut c_void) {
        LINEAGES.with_borrow_mut(|all| all.remove(&context.addr()));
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
    LINEAGES.take();
}

/// A number for the running fiber, or 0 outside any.
pub fn this_one() -> u64 {
    lineage().first().copied().unwrap_or(0)
}

/// The running fiber's number, then that of the fiber which started it, and so on.
pub fn lineage() -> Vec<u64> {
    let context = ExecutorGlobals::get().current_fiber_context.addr();
    LINEAGES.with_borrow(|all| all.get(&context).cloned()).unwrap_or_default()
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

//! The ways of giving up that leave no trace in the engine, and exit with 0: `die('text')`, an `exit`
//! in a signal handler, and an uncaught exception that a handler takes.
//!
//! Each is seen by wrapping one of the engine's function pointers. An opcode handler or an observer
//! would see them too, but would switch off the JIT or slow every call. A fatal error jumps over the
//! wrappers, so they have nothing to drop while they call what they wrap.

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{Ordering::Release, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ext_php_rs::ffi::zend_internal_function;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::{ExecuteData, ExecutorGlobals};

use crate::engine::{self, Pending};
use crate::stack;
use crate::trace::Thrown;

/// A page that is sent with `die($html)` is no message. This is more than a record keeps.
const LONGEST_TEXT: usize = 8192;

type Write = unsafe extern "C" fn(text: *const c_char, length: usize) -> usize;
type Execute = unsafe extern "C" fn(frame: *mut ExecuteData);
type Tick = unsafe extern "C" fn(ticks: c_int);
type Compile = unsafe extern "C" fn(file: *mut c_void, kind: c_int) -> *mut c_void;
type Function = unsafe extern "C" fn(frame: *mut ExecuteData, result: *mut Zval);

unsafe extern "C" {
    static mut zend_write: Option<Write>;
    static mut zend_interrupt_function: Option<Execute>;
    static mut zend_ticks_function: Option<Tick>;
    static mut zend_compile_file: Option<Compile>;
    static mut zend_execute_ex: Option<Execute>;
}

// What each wrapper has replaced. Each is set before its wrapper can be called.
static mut WRITE: Option<Write> = None;
static mut INTERRUPT: Option<Execute> = None;
static mut TICK: Option<Tick> = None;
static mut DISPATCH: Option<Function> = None;
static mut COMPILE: Option<Compile> = None;
static mut EXECUTE: Option<Execute> = None;
static HAS_SEEN_A_REQUEST: Mutex<bool> = Mutex::new(false);
/// The threads share the engine's pointer, so [`execute`] stays for as long as any of them needs it.
static SCRIPTS_ABOUT_TO_RUN: Mutex<usize> = Mutex::new(0);

thread_local! {
    static DEPARTURES: RefCell<Vec<Departure>> = const { RefCell::new(Vec::new()) };
    static IS_ABOUT_TO_RUN: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone)]
pub enum Departure {
    Died(String),
    ExitInSignalHandler,
    Uncaught(Thrown),
}

/// Those of this request, oldest first. A handler or a shutdown function can add to the first.
pub fn all() -> Vec<Departure> {
    DEPARTURES.with_borrow(Clone::clone)
}

pub fn start_module() {
    *lock(&HAS_SEEN_A_REQUEST) = false;
    // SAFETY: modules start one at a time, after the engine has set these and before the JIT reads them.
    unsafe {
        WRITE = zend_write;
        zend_write = Some(write);
        INTERRUPT = zend_interrupt_function;
        zend_interrupt_function = Some(interrupt);
        TICK = zend_ticks_function;
        zend_ticks_function = Some(tick);
    }
}

pub fn start_request() {
    DEPARTURES.take();
    let mut has_seen_a_request = lock(&HAS_SEEN_A_REQUEST);
    if *has_seen_a_request {
        return;
    }
    *has_seen_a_request = true;
    // Only now has pcntl surely been loaded, and has OPcache put its own compiler in front.
    let globals = ExecutorGlobals::get();
    let function = globals.function_table().and_then(|all| all.get("pcntl_signal_dispatch"));
    // SAFETY: no code is running, since other threads' requests wait for the mutex. The table
    // holds pointers to functions, and this one is built in.
    unsafe {
        COMPILE = zend_compile_file;
        zend_compile_file = Some(compile);
        if let Some(function) = function.and_then(|it| it.ptr::<zend_internal_function>()) {
            DISPATCH = (*function).handler;
            (*function).handler = Some(dispatch);
        }
    }
}

pub fn end_request() {
    unwrap_execute();
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn note(departure: Departure) {
    DEPARTURES.with_borrow_mut(|all| all.push(departure));
}

/// `die` prints its text with this.
unsafe extern "C" fn write(text: *const c_char, length: usize) -> usize {
    if stack::is_at_exit() {
        // SAFETY: the engine passes `length` bytes.
        let text = unsafe { std::slice::from_raw_parts(text.cast(), length.min(LONGEST_TEXT)) };
        if !text.trim_ascii().is_empty() {
            note(Departure::Died(String::from_utf8_lossy(text.trim_ascii()).into_owned()));
        }
    }
    // SAFETY: this is the call that the engine would have made.
    unsafe { WRITE.map_or(0, |earlier| earlier(text, length)) }
}

/// Signal handlers run here under `pcntl_async_signals`.
unsafe extern "C" fn interrupt(frame: *mut ExecuteData) {
    // SAFETY: this is the call that the engine would have made.
    unsafe { INTERRUPT.map(|earlier| earlier(frame)) };
    after_signal_handlers();
}

/// Signal handlers run here under `declare(ticks=1)`.
unsafe extern "C" fn tick(ticks: c_int) {
    // SAFETY: this is the call that the engine would have made.
    unsafe { TICK.map(|earlier| earlier(ticks)) };
    after_signal_handlers();
}

/// Signal handlers run here when the script calls `pcntl_signal_dispatch`.
unsafe extern "C" fn dispatch(frame: *mut ExecuteData, result: *mut Zval) {
    // SAFETY: this is the call that the engine would have made.
    unsafe { DISPATCH.map(|earlier| earlier(frame, result)) };
    after_signal_handlers();
}

fn after_signal_handlers() {
    if let Some(Pending::Exit) = engine::pending() {
        note(Departure::ExitInSignalHandler);
    }
}

/// Has [`execute`] run the script that was just compiled, if that is not an `include`.
unsafe extern "C" fn compile(file: *mut c_void, kind: c_int) -> *mut c_void {
    // SAFETY: this is the call that the engine would have made. It runs a script right after it.
    let script = unsafe { COMPILE.map_or(std::ptr::null_mut(), |earlier| earlier(file, kind)) };
    if !script.is_null() && stack::is_empty() {
        wrap_execute();
    }
    script
}

/// Sees the exception that leaves a script, before the handler does. It unwraps itself first, since
/// the engine makes slower calls for as long as it is wrapped. Other threads' calls only pass through.
unsafe extern "C" fn execute(frame: *mut ExecuteData) {
    let is_script = IS_ABOUT_TO_RUN.get();
    unwrap_execute();
    // SAFETY: this is the call that the engine would have made.
    unsafe { EXECUTE.map(|earlier| earlier(frame)) };
    if is_script && let Some(Pending::Exception(exception)) = engine::pending() {
        note(Departure::Uncaught(Thrown::of(exception)));
    }
}

fn wrap_execute() {
    if IS_ABOUT_TO_RUN.replace(true) {
        return;
    }
    let mut scripts = lock(&SCRIPTS_ABOUT_TO_RUN);
    *scripts += 1;
    if *scripts == 1 {
        // SAFETY: another thread reads one pointer or the other, and its call is right with either.
        unsafe {
            EXECUTE = zend_execute_ex;
            fence(Release);
            zend_execute_ex = Some(execute);
        }
    }
}

fn unwrap_execute() {
    if !IS_ABOUT_TO_RUN.replace(false) {
        return;
    }
    let mut scripts = lock(&SCRIPTS_ABOUT_TO_RUN);
    *scripts -= 1;
    if *scripts == 0 {
        // SAFETY: as above.
        unsafe { zend_execute_ex = EXECUTE };
    }
}

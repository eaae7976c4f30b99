//! What crosses the border: results, messages and strings.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, OsString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use joblock::{Attempt, ErrorKind, Refusal, Status, host};

use self::joblock_result::*;

/// What came of a call. Errors are negative. These numbers never change, but later versions may
/// add more.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub enum joblock_result {
    /// Done.
    JOBLOCK_OK = 0,
    /// The run was refused. `joblock_last_refusal` and `joblock_last_error` say why.
    JOBLOCK_BUSY = 1,
    /// A bad name, option or pointer.
    JOBLOCK_INVALID = -1,
    /// The store cannot be used.
    JOBLOCK_STORE_ERROR = -2,
    /// The lock was lost in mid-run, so another run may have overlapped this one.
    JOBLOCK_LOST = -3,
    /// A bug in joblock.
    JOBLOCK_INTERNAL_ERROR = -4,
}

/// No run was refused.
pub const JOBLOCK_REFUSAL_NONE: u32 = 0;
/// Another run holds the lock, or every slot.
pub const JOBLOCK_REFUSAL_BUSY: u32 = 1;
/// This `once_per` period has had its run.
pub const JOBLOCK_REFUSAL_TOO_SOON: u32 = 2;
/// The job is paused.
pub const JOBLOCK_REFUSAL_PAUSED: u32 = 3;

thread_local! {
    static LAST_ERROR: RefCell<Option<CString>> = const { RefCell::new(None) };
    static LAST_REFUSAL: Cell<u32> = const { Cell::new(JOBLOCK_REFUSAL_NONE) };
}

/// This thread's message for the last result that was not `JOBLOCK_OK`, or "". Never NULL.
/// It lasts until the thread's next such result.
#[unsafe(no_mangle)]
pub extern "C" fn joblock_last_error() -> *const c_char {
    let message = LAST_ERROR.try_with(|last| last.borrow().as_deref().map(CStr::as_ptr));
    message.ok().flatten().unwrap_or(c"".as_ptr())
}

/// Why this thread's last result that was not `JOBLOCK_OK` was `JOBLOCK_BUSY`, as a
/// `JOBLOCK_REFUSAL_` number. After an error it is `JOBLOCK_REFUSAL_NONE`. Later versions may add
/// reasons.
#[unsafe(no_mangle)]
pub extern "C" fn joblock_last_refusal() -> u32 {
    LAST_REFUSAL.get()
}

/// Any result but `JOBLOCK_OK`, with what the caller can ask about it afterwards.
#[derive(Clone)]
pub struct Problem {
    result: joblock_result,
    message: String,
    refusal: u32,
}

impl Problem {
    fn error(result: joblock_result, message: String) -> Self {
        Self { result, message, refusal: JOBLOCK_REFUSAL_NONE }
    }

    fn refused(message: String, status: Option<&Status>) -> Self {
        let refusal = match status.and_then(Status::refusal) {
            None => JOBLOCK_REFUSAL_NONE,
            Some(Refusal::TooSoon) => JOBLOCK_REFUSAL_TOO_SOON,
            Some(Refusal::Paused) => JOBLOCK_REFUSAL_PAUSED,
            Some(_) => JOBLOCK_REFUSAL_BUSY,
        };
        Self { result: JOBLOCK_BUSY, message, refusal }
    }

    pub fn null(what: &str) -> Self {
        Self::error(JOBLOCK_INVALID, format!("{what} is NULL"))
    }
}

impl From<joblock::Error> for Problem {
    fn from(error: joblock::Error) -> Self {
        let result = match error.kind() {
            ErrorKind::Invalid => JOBLOCK_INVALID,
            ErrorKind::Lost => JOBLOCK_LOST,
            _ => JOBLOCK_STORE_ERROR,
        };
        Self::error(result, error.to_string())
    }
}

impl From<host::Denial> for Problem {
    fn from(denial: host::Denial) -> Self {
        Self::refused(denial.message, denial.status.as_deref())
    }
}

pub fn won<T>(attempt: Attempt<T>) -> Result<T, Problem> {
    match attempt {
        Attempt::Won(value) => Ok(value),
        Attempt::Busy(status) => Err(Problem::refused(status.busy_message(), Some(&status))),
    }
}

/// Runs the body of an exported function. A panic stops here.
pub fn call(body: impl FnOnce() -> Result<(), Problem>) -> joblock_result {
    let problem = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return JOBLOCK_OK,
        Ok(Err(problem)) => problem,
        Err(_) => Problem::error(JOBLOCK_INTERNAL_ERROR, "joblock panicked".into()),
    };
    let _ = LAST_ERROR.try_with(|last| last.replace(Some(c_string(&problem.message))));
    LAST_REFUSAL.set(problem.refusal);
    problem.result
}

/// Like [`call`], for a function whose only result is a value. After a panic it is the default.
pub fn answer<T: Default>(body: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_default()
}

/// Like [`call`], for a function that gives the caller a new object.
pub unsafe fn create<T>(
    out: *mut *mut T,
    make: impl FnOnce() -> Result<T, Problem>,
) -> joblock_result {
    call(|| {
        let out =
            unsafe { out.as_mut() }.ok_or_else(|| Problem::null("the pointer for the result"))?;
        *out = std::ptr::null_mut();
        *out = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

/// Like [`call`], for a function that answers yes or no in `out`, which may be NULL.
pub unsafe fn tell_whether(
    out: *mut bool,
    body: impl FnOnce() -> Result<bool, Problem>,
) -> joblock_result {
    call(|| {
        let outcome = body();
        if let Some(out) = unsafe { out.as_mut() } {
            *out = matches!(outcome, Ok(true));
        }
        outcome.map(drop)
    })
}

/// Takes back an object that was given to the caller.
pub unsafe fn reclaim<T>(object: *mut T) -> Option<Box<T>> {
    (!object.is_null()).then(|| unsafe { Box::from_raw(object) })
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

pub unsafe fn text<'a>(what: &str, text: *const c_char) -> Result<&'a CStr, Problem> {
    if text.is_null() { Err(Problem::null(what)) } else { Ok(unsafe { CStr::from_ptr(text) }) }
}

pub unsafe fn name<'a>(name: *const c_char) -> Result<&'a str, Problem> {
    Ok(host::name_from_bytes(unsafe { text("the job name", name) }?.to_bytes())?)
}

pub unsafe fn utf8<'a>(what: &str, value: *const c_char) -> Result<&'a str, Problem> {
    let value = unsafe { text(what, value) }?.to_str();
    value.map_err(|cause| Problem::error(JOBLOCK_INVALID, format!("{what} is not UTF-8: {cause}")))
}

#[cfg(unix)]
pub unsafe fn os_string(what: &str, value: *const c_char) -> Result<OsString, Problem> {
    let bytes = unsafe { text(what, value) }?.to_bytes();
    Ok(std::os::unix::ffi::OsStringExt::from_vec(bytes.into()))
}

#[cfg(not(unix))]
pub unsafe fn os_string(what: &str, value: *const c_char) -> Result<OsString, Problem> {
    Ok(unsafe { utf8(what, value) }?.into())
}

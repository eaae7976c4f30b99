//! What crosses the border: results, messages and strings.

use std::cell::RefCell;
use std::ffi::{CStr, CString, OsString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use joblock::{Attempt, ErrorKind, host};

use self::joblock_result::*;

/// What came of a call. Errors are negative. These numbers never change.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub enum joblock_result {
    /// Done.
    JOBLOCK_OK = 0,
    /// Another run holds the lock. `joblock_last_error` names it.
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

thread_local! {
    static LAST_ERROR: RefCell<Option<CString>> = const { RefCell::new(None) };
}

/// This thread's message for the last result that was not `JOBLOCK_OK`, or "". Never NULL.
/// It lasts until the thread's next such result.
#[unsafe(no_mangle)]
pub extern "C" fn joblock_last_error() -> *const c_char {
    let message = LAST_ERROR.try_with(|last| last.borrow().as_deref().map(CStr::as_ptr));
    message.ok().flatten().unwrap_or(c"".as_ptr())
}

/// Any result but `JOBLOCK_OK`, with its message.
#[derive(Clone)]
pub struct Refusal(joblock_result, String);

impl Refusal {
    pub fn busy(message: String) -> Self {
        Self(JOBLOCK_BUSY, message)
    }

    pub fn null(what: &str) -> Self {
        Self(JOBLOCK_INVALID, format!("{what} is NULL"))
    }
}

impl From<joblock::Error> for Refusal {
    fn from(error: joblock::Error) -> Self {
        let result = match error.kind() {
            ErrorKind::Invalid => JOBLOCK_INVALID,
            ErrorKind::Lost => JOBLOCK_LOST,
            _ => JOBLOCK_STORE_ERROR,
        };
        Self(result, error.to_string())
    }
}

pub fn won<T>(attempt: Attempt<T>) -> Result<T, Refusal> {
    match attempt {
        Attempt::Won(value) => Ok(value),
        Attempt::Busy(holder) => Err(Refusal::busy(holder.busy_message())),
    }
}

/// Runs the body of an exported function. A panic stops here.
pub fn call(body: impl FnOnce() -> Result<(), Refusal>) -> joblock_result {
    let Refusal(result, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return JOBLOCK_OK,
        Ok(Err(refusal)) => refusal,
        Err(_) => Refusal(JOBLOCK_INTERNAL_ERROR, "joblock panicked".into()),
    };
    let _ = LAST_ERROR.try_with(|last| last.replace(Some(c_string(&message))));
    result
}

/// Like [`call`], for a function that gives the caller a new object.
pub unsafe fn create<T>(
    out: *mut *mut T,
    make: impl FnOnce() -> Result<T, Refusal>,
) -> joblock_result {
    call(|| {
        let out =
            unsafe { out.as_mut() }.ok_or_else(|| Refusal::null("the pointer for the result"))?;
        *out = std::ptr::null_mut();
        *out = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

/// Takes back an object that was given to the caller.
pub unsafe fn reclaim<T>(object: *mut T) -> Option<Box<T>> {
    (!object.is_null()).then(|| unsafe { Box::from_raw(object) })
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

pub unsafe fn text<'a>(what: &str, text: *const c_char) -> Result<&'a CStr, Refusal> {
    if text.is_null() { Err(Refusal::null(what)) } else { Ok(unsafe { CStr::from_ptr(text) }) }
}

pub unsafe fn name<'a>(name: *const c_char) -> Result<&'a str, Refusal> {
    Ok(host::name_from_bytes(unsafe { text("the job name", name) }?.to_bytes())?)
}

pub unsafe fn utf8<'a>(what: &str, value: *const c_char) -> Result<&'a str, Refusal> {
    let value = unsafe { text(what, value) }?.to_str();
    value.map_err(|cause| Refusal(JOBLOCK_INVALID, format!("{what} is not UTF-8: {cause}")))
}

pub unsafe fn path(what: &str, path: *const c_char) -> Result<OsString, Refusal> {
    #[cfg(unix)]
    return Ok(std::os::unix::ffi::OsStringExt::from_vec(
        unsafe { text(what, path) }?.to_bytes().into(),
    ));
    #[cfg(not(unix))]
    return Ok(unsafe { utf8(what, path) }?.into());
}

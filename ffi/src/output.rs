//! The output that is kept of a run.

use std::ffi::c_char;

use crate::border::{self, joblock_result};
use crate::options::{self, joblock_options};

/// The end of what a run printed. It never changes, so threads may share it.
pub struct joblock_text {
    /// With a NUL after them. `None` if nothing was kept.
    bytes: Option<Vec<u8>>,
}

/// Puts the output that is kept of the run with this number in `text`, or with `run` 0 the latest
/// that is kept of the job.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_output(
    name: *const c_char,
    options: *const joblock_options,
    run: u64,
    text: *mut *mut joblock_text,
) -> joblock_result {
    unsafe {
        border::create(text, || {
            let (name, options) = (border::name(name)?, options::get(options)?);
            let mut bytes = joblock::output(name, (run != 0).then_some(run), &options)?;
            if let Some(bytes) = &mut bytes {
                bytes.push(0);
            }
            Ok(joblock_text { bytes })
        })
    }
}

unsafe fn bytes_of<'a>(text: *const joblock_text) -> Option<&'a [u8]> {
    unsafe { text.as_ref() }?.bytes.as_deref()
}

/// The bytes, with a NUL after them, until the text is freed. They need not be UTF-8, and may have
/// NULs of their own. NULL if nothing was kept, or if `text` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_text_bytes(text: *const joblock_text) -> *const c_char {
    unsafe { bytes_of(text) }.map_or(std::ptr::null(), |bytes| bytes.as_ptr().cast())
}

/// How many bytes there are, without the last NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_text_length(text: *const joblock_text) -> usize {
    unsafe { bytes_of(text) }.map_or(0, |bytes| bytes.len() - 1)
}

/// Frees a text, or does nothing to NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_text_free(text: *mut joblock_text) {
    drop(unsafe { border::reclaim(text) });
}

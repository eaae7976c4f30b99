//! Blanking what is kept about a job.

use std::ffi::c_char;

use crate::border::{self, joblock_result};
use crate::options::{self, joblock_options};

/// Blanks a retired job's record, history, output and period. `JOBLOCK_BUSY` means that it is
/// running. Unless `was_known` is NULL, it is told whether there was anything to blank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_forget(
    name: *const c_char,
    options: *const joblock_options,
    was_known: *mut bool,
) -> joblock_result {
    unsafe {
        border::tell_whether(was_known, || {
            let (name, options) = (border::name(name)?, options::get(options)?);
            border::won(joblock::forget(name, &options)?)
        })
    }
}

//! The entry point on Unix. Rust's own start-up would change what the job inherits: it ignores
//! SIGPIPE, and opens /dev/null on a closed standard stream.

use std::ffi::{CStr, OsString, c_char, c_int};
use std::os::unix::ffi::OsStringExt;

#[unsafe(no_mangle)]
extern "C" fn main(count: c_int, arguments: *const *const c_char) -> c_int {
    // SAFETY: the C runtime passes `count` strings.
    let argument = |index| unsafe { CStr::from_ptr(*arguments.add(index)) }.to_bytes().to_vec();
    let arguments: Vec<_> =
        (0..count as usize).map(|index| OsString::from_vec(argument(index))).collect();
    std::panic::catch_unwind(|| crate::execute(arguments)).unwrap_or(crate::OWN_ERROR)
}

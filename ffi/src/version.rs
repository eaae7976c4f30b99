//! The library's version.

use std::ffi::c_char;

/// The version of the library that is running, such as "0.3.0". Never NULL, and never to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn joblock_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

//! A statically linked glibc would load the host's NSS modules to look a name up. They belong to
//! another glibc, and may crash it.

use std::ffi::{OsString, c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

/// Has a database's host looked up in `/etc/hosts` and the DNS alone. This reads a file, so it is
/// done only when there may be a URL.
pub fn keep_lookups_built_in(arguments: &[OsString]) {
    let inherited = std::env::var_os("JOBLOCK_STORE");
    if arguments.iter().chain(&inherited).any(|word| word.to_string_lossy().contains("://")) {
        for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
            // SAFETY: both are C strings, and there is no other thread yet.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}

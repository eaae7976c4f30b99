//! The variables that a `.env` file or a web server gives to PHP, and not to its process.

use std::ffi::{OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;

use ext_php_rs::zend::ExecutorGlobals;

unsafe extern "C" {
    fn zend_is_auto_global_str(name: *const c_char, length: usize) -> bool;
}

/// A non-empty `JOBLOCK_STORE` in `$_ENV`, else in `$_SERVER`.
pub fn store() -> Option<OsString> {
    // PHP fills it only when a script mentions it. An unmentioned `$_ENV` has nothing of its own.
    let server = c"_SERVER";
    // SAFETY: the name has that length, and a request is under way.
    unsafe { zend_is_auto_global_str(server.as_ptr(), server.count_bytes()) };

    let globals = ExecutorGlobals::get();
    ["_ENV", "_SERVER"].into_iter().find_map(|array| {
        let variables = globals.symbol_table.get(array)?.dereference().array()?;
        let value = variables.get("JOBLOCK_STORE")?.dereference().zend_str()?.as_bytes();
        (!value.is_empty()).then(|| OsStr::from_bytes(value).to_owned())
    })
}

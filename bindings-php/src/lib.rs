//! The PHP extension. `stubs/joblock.stub.php` documents what it declares.

#![allow(missing_docs, reason = "`php_module` generates an undocumented function")]

mod arguments;
mod engine;
mod errors;
mod functions;
mod lock;

use ext_php_rs::prelude::*;
use ext_php_rs::zend::ModuleEntry;
use ext_php_rs::{info_table_end, info_table_row, info_table_start};
use joblock::host;

/// Declares the extension to PHP.
#[php_module]
#[php(startup = start)]
pub fn module(module: ModuleBuilder) -> ModuleBuilder {
    joblock::set_warning_handler(engine::log);
    functions::all()
        .into_iter()
        .fold(module, ModuleBuilder::function)
        .name("joblock")
        .class::<lock::Lock>()
        .info_function(info)
        .request_startup_function(start_request)
        .request_shutdown_function(end_request)
}

fn start(_kind: i32, _module: i32) -> i32 {
    errors::declare().map_or(-1, |()| 0)
}

extern "C" fn info(_module: *mut ModuleEntry) {
    info_table_start!();
    info_table_row!("joblock version", env!("CARGO_PKG_VERSION"));
    info_table_end!();
}

extern "C" fn start_request(_kind: i32, _module: i32) -> i32 {
    engine::forget_last_exit();
    0
}

/// This runs however the request ends, also when a fatal error has jumped over every destructor.
extern "C" fn end_request(_kind: i32, _module: i32) -> i32 {
    let _ = std::panic::catch_unwind(|| host::end_request(&engine::ending()));
    0
}

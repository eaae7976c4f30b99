//! The PHP extension. `stubs/joblock.stub.php` documents what it declares.

#![allow(missing_docs, reason = "`php_module` generates an undocumented function")]

mod argument;
mod attempt;
mod deferred;
mod departure;
mod discard;
mod ending;
mod engine;
mod environment;
mod errors;
mod fibers;
mod functions;
mod lock;
mod parameters;
mod request;
mod spelling;
mod stack;
mod trace;

use ext_php_rs::prelude::*;
use ext_php_rs::zend::ModuleEntry;
use ext_php_rs::{info_table_end, info_table_row, info_table_start};

/// Declares the extension to PHP.
#[php_module]
#[php(startup = start)]
pub fn module(mut module: ModuleBuilder) -> ModuleBuilder {
    joblock::set_warning_handler(engine::log);
    joblock::host::spell_options_with(spelling::name);
    for function in functions::all() {
        module = module.function(function);
    }
    module
        .name("joblock")
        .class::<lock::Lock>()
        .info_function(info)
        .request_startup_function(start_request)
        .request_shutdown_function(end_request)
}

fn start(_kind: i32, _module: i32) -> i32 {
    engine::count_exceptions();
    departure::start_module();
    fibers::observe();
    errors::declare().map_or(-1, |()| 0)
}

extern "C" fn info(_module: *mut ModuleEntry) {
    info_table_start!();
    info_table_row!("joblock version", env!("CARGO_PKG_VERSION"));
    info_table_end!();
}

extern "C" fn start_request(_kind: i32, _module: i32) -> i32 {
    engine::start_request();
    departure::start_request();
    fibers::start_request();
    0
}

extern "C" fn end_request(_kind: i32, _module: i32) -> i32 {
    let _ = std::panic::catch_unwind(request::end);
    0
}

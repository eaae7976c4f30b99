//! Saying what is expected of a job.

use std::ffi::c_char;

use crate::border::{self, joblock_result};
use crate::options::{self, joblock_options};

/// Stores the schedule, grace, zone and limits that `options` give, without a run. From then on the
/// job is listed, and can have alerts before its first run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_declare(
    name: *const c_char,
    options: *const joblock_options,
) -> joblock_result {
    border::call(|| {
        let (name, options) = unsafe { (border::name(name)?, options::get(options)?) };
        Ok(joblock::declare(name, &options)?)
    })
}

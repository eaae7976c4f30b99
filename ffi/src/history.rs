//! A job's past runs.

use std::ffi::{CString, c_char};

use joblock::PastRun;

use crate::border::{self, joblock_result};
use crate::options::{self, joblock_options};
use crate::status::joblock_state::{self, JOBLOCK_NEVER};

/// Some runs that have ended, numbered from 0. It never changes, so threads may share it. Its
/// strings last until it is freed. A NULL list or an index past its end gives 0 or NULL.
pub struct joblock_runs(Vec<Entry>);

struct Entry {
    run: PastRun,
    json: CString,
}

unsafe fn entry<'a>(runs: *const joblock_runs, index: usize) -> Option<&'a Entry> {
    unsafe { runs.as_ref() }?.0.get(index)
}

/// Puts the job's history in `runs`, newest first. A run that is under way is not among them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_history(
    name: *const c_char,
    options: *const joblock_options,
    runs: *mut *mut joblock_runs,
) -> joblock_result {
    let entry_of = |run: PastRun| Entry { json: border::c_string(&run.to_json()), run };
    unsafe {
        border::create(runs, || {
            let (name, options) = (border::name(name)?, options::get(options)?);
            let history = joblock::history(name, &options)?;
            Ok(joblock_runs(history.into_iter().map(entry_of).collect()))
        })
    }
}

/// How many runs there are in the list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_runs_count(runs: *const joblock_runs) -> usize {
    unsafe { runs.as_ref() }.map_or(0, |runs| runs.0.len())
}

/// The run's number, or 0 if it is unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_runs_number(runs: *const joblock_runs, index: usize) -> u64 {
    unsafe { entry(runs, index) }.and_then(|entry| entry.run.run).unwrap_or(0)
}

/// How the run ended: `JOBLOCK_COMPLETE`, `JOBLOCK_FAILED` or `JOBLOCK_CRASHED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_runs_state(
    runs: *const joblock_runs,
    index: usize,
) -> joblock_state {
    unsafe { entry(runs, index) }.map_or(JOBLOCK_NEVER, |entry| entry.run.status.into())
}

/// All that is known of the run, as the line that `joblock history --json` prints.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_runs_json(
    runs: *const joblock_runs,
    index: usize,
) -> *const c_char {
    unsafe { entry(runs, index) }.map_or(std::ptr::null(), |entry| entry.json.as_ptr())
}

/// Frees a list of runs, or does nothing to NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_runs_free(runs: *mut joblock_runs) {
    drop(unsafe { border::reclaim(runs) });
}

//! A handle on a run, for the work inside it.

use std::ffi::c_char;

use joblock::{Handle, Lock};

use crate::border::{self, Problem, joblock_result};

/// A handle on a run. Any thread may use it, and several at once, but nothing may follow its
/// release. In a forked child it holds nothing, and releasing it only frees the handle.
pub struct joblock_lock {
    run: Handle,
    pub(crate) owned: Option<Lock>,
}

impl joblock_lock {
    pub(crate) fn owning(lock: Lock) -> Self {
        Self { run: lock.handle(), owned: Some(lock) }
    }
}

unsafe fn run_of<'a>(lock: *const joblock_lock) -> Option<&'a Handle> {
    unsafe { lock.as_ref() }.map(|lock| &lock.run)
}

/// A new handle on the run of this job that this thread holds, or else on the process's
/// `joblock_single_instance` or the main thread's only run. Otherwise it is NULL.
///
/// Free it with `joblock_release`, which does not end the run. Once the run has ended, the handle
/// holds nothing and does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_current(name: *const c_char) -> *mut joblock_lock {
    let found = border::answer(|| {
        let name = unsafe { border::name(name) }.ok()?;
        joblock::current(name)
    });
    match found {
        Some(run) => Box::into_raw(Box::new(joblock_lock { run, owned: None })),
        None => std::ptr::null_mut(),
    }
}

/// Makes this run end as failed, with `message` as the reason. The lock stays held. Under
/// `joblock_single_instance` the failure shows at once, and the next checkpoint clears it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_fail(
    lock: *const joblock_lock,
    message: *const c_char,
) -> joblock_result {
    border::call(|| {
        let run = unsafe { run_of(lock) }.ok_or_else(|| Problem::null("lock"))?;
        // Even a bad call must not let a failed run pass for complete.
        let message = unsafe { border::text("message", message) };
        match &message {
            Ok(message) => run.fail(message.to_string_lossy()),
            Err(_) => run.fail("failed"),
        }
        message.map(drop)
    })
}

/// Whether the lock is still ours. It is not after a lost database connection, in a forked child,
/// when `fail_open` let the work run without it, or if `lock` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_held(lock: *const joblock_lock) -> bool {
    border::answer(|| unsafe { run_of(lock) }.is_some_and(Handle::held))
}

/// Whether `joblock stop` has asked this run to stop. Once it has answered true, the run ends as
/// failed, however the work returns. It reads the store at most four times a second.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_stop_requested(lock: *const joblock_lock) -> bool {
    border::answer(|| unsafe { run_of(lock) }.is_some_and(Handle::stop_requested))
}

/// The record's `run`, or 0 if this run could not be recorded or `lock` is NULL. While the record
/// lasts, each holder's is greater than the one before: in a database, it is a fencing token.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_run_number(lock: *const joblock_lock) -> u64 {
    unsafe { run_of(lock) }.and_then(Handle::run_number).unwrap_or(0)
}

/// Which of the job's slots the run has, from 1, or 0 if `lock` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_slot(lock: *const joblock_lock) -> u32 {
    unsafe { run_of(lock) }.map_or(0, Handle::slot)
}

/// Says that a run which goes on for ever has done a piece of its work: it sets `last_success` and
/// clears earlier runs' failures. It writes at most once a second, unless it ends a failure, and
/// does nothing once the lock is lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_checkpoint(lock: *const joblock_lock) -> joblock_result {
    border::call(|| {
        let run = unsafe { run_of(lock) }.ok_or_else(|| Problem::null("lock"))?;
        run.checkpoint();
        Ok(())
    })
}

//! Taking and releasing locks.

use std::ffi::{c_char, c_int, c_void};

use joblock::Lock;
use joblock::host::{self, Outcome, Request, Scope};

use crate::border::{self, Problem, joblock_result};
use crate::handle::joblock_lock;
use crate::options::{self, joblock_options};

unsafe fn acquire(
    name: *const c_char,
    options: *const joblock_options,
    scope: Scope,
) -> Result<Lock, Problem> {
    let (name, options) = unsafe { (border::name(name)?, options::get(options)?) };
    let request = Request::new(name, &options, scope)?;
    border::won(request.run()?)
}

/// Calls `work(context)` under the job's lock, unless the run is refused.
///
/// `JOBLOCK_OK` means that the work ran. Its value is put in `work_status`, which may be NULL, and
/// anything but 0 is recorded as a failure. The work may call `exit` or throw a C++ exception, but
/// must not `longjmp` out.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn joblock_with_lock(
    name: *const c_char,
    options: *const joblock_options,
    work: Option<unsafe extern "C-unwind" fn(context: *mut c_void) -> c_int>,
    context: *mut c_void,
    work_status: *mut c_int,
) -> joblock_result {
    let mut started = None;
    let result = border::call(|| {
        let work = work.ok_or_else(|| Problem::null("work"))?;
        let lock = unsafe { acquire(name, options, Scope::call()) }?;
        started = Some((work, Unfinished(Some(lock))));
        Ok(())
    });
    let Some((work, mut unfinished)) = started else { return result };
    // Outside `border::call`, which would abort on an exception that is not Rust's.
    let status = unsafe { work(context) };
    if let Some(out) = unsafe { work_status.as_mut() } {
        *out = status;
    }
    border::call(|| {
        let Some(lock) = unfinished.0.take() else { return Ok(()) };
        lock.report(&Outcome::Exit(status.into()));
        Ok(lock.release()?)
    })
}

/// The lock of work that has not returned yet, and may unwind instead.
struct Unfinished(Option<Lock>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(lock) = &self.0 {
            lock.fail("the work threw an exception or ended its thread");
        }
    }
}

/// Takes the job's lock and puts its handle in `lock`, unless the run is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_acquire(
    name: *const c_char,
    options: *const joblock_options,
    lock: *mut *mut joblock_lock,
) -> joblock_result {
    unsafe {
        border::create(lock, || acquire(name, options, Scope::handle()).map(joblock_lock::owning))
    }
}

/// Records the run's ending, releases the lock and frees the handle, whatever the result.
/// A handle from `joblock_current` is only freed, and its run goes on. Does nothing to NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_release(lock: *mut joblock_lock) -> joblock_result {
    border::call(|| {
        let Some(handle) = (unsafe { border::reclaim(lock) }) else { return Ok(()) };
        if let Some(owned) = handle.owned {
            owned.release()?;
        }
        Ok(())
    })
}

/// Takes the job's lock until the process ends. Asking again in the process that has it is
/// `JOBLOCK_OK`. Forked children keep the lock, so a daemon can lock first and daemonise after.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_single_instance(
    name: *const c_char,
    options: *const joblock_options,
) -> joblock_result {
    border::call(|| {
        let (name, options) = unsafe { (border::name(name)?, options::get(options)?) };
        let claim = host::claim_instance(name, &options)?;
        Ok(claim?)
    })
}

/// After daemonising, makes this process the holder of a `joblock_single_instance` lock. If every
/// descriptor was closed, it takes the lock again. `JOBLOCK_BUSY` means that another process was
/// quicker, or that there is no such lock to adopt.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_adopt(name: *const c_char) -> joblock_result {
    border::call(|| {
        let claim = host::claim_adoption(unsafe { border::name(name) }?)?;
        Ok(claim?)
    })
}

//! Taking and releasing locks.

use std::ffi::{c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use joblock::Lock;
use joblock::host::{self, Outcome};

use crate::border::{self, Refusal, joblock_result};
use crate::options::{self, joblock_options};

/// A held lock. Any thread may use it, and several at once, but nothing may follow its release.
/// In a forked child it holds nothing, and releasing it only frees the handle.
pub struct joblock_lock(Lock);

unsafe fn acquire(name: *const c_char, options: *const joblock_options) -> Result<Lock, Refusal> {
    border::won(unsafe { Lock::acquire(border::name(name)?, &*options::get(options)?) }?)
}

/// Calls `work(context)` under the job's lock, unless another run holds it.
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
        let work = work.ok_or_else(|| Refusal::null("work"))?;
        started = Some((work, Unfinished(Some(unsafe { acquire(name, options) }?))));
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

/// Takes the job's lock and puts its handle in `lock`, unless another run holds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_acquire(
    name: *const c_char,
    options: *const joblock_options,
    lock: *mut *mut joblock_lock,
) -> joblock_result {
    unsafe { border::create(lock, || acquire(name, options).map(joblock_lock)) }
}

/// Records the run's ending, releases the lock and frees the handle, whatever the result.
/// Does nothing to NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_release(lock: *mut joblock_lock) -> joblock_result {
    border::call(|| Ok(unsafe { border::reclaim(lock) }.map_or(Ok(()), |lock| lock.0.release())?))
}

/// Makes this run end as failed, with `message` as the reason. The lock stays held.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_fail(
    lock: *const joblock_lock,
    message: *const c_char,
) -> joblock_result {
    border::call(|| {
        let lock = unsafe { lock.as_ref() }.ok_or_else(|| Refusal::null("lock"))?;
        // Even a bad call must not let a failed run pass for complete.
        let message = unsafe { border::text("message", message) };
        lock.0.fail(message.as_ref().map_or("failed".into(), |message| message.to_string_lossy()));
        message.map(drop)
    })
}

/// Whether the lock is still ours. It is not after a lost database connection, in a forked child,
/// when `fail_open` let the work run without it, or if `lock` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_held(lock: *const joblock_lock) -> bool {
    let held = || unsafe { lock.as_ref() }.is_some_and(|lock| lock.0.held());
    catch_unwind(AssertUnwindSafe(held)).unwrap_or(false)
}

/// The record's `run`, or 0 if this run could not be recorded or `lock` is NULL. While the record
/// lasts, each holder's is greater than the one before: in a database, it is a fencing token.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_run_number(lock: *const joblock_lock) -> u64 {
    unsafe { lock.as_ref() }.and_then(|lock| lock.0.run_number()).unwrap_or(0)
}

/// Takes the job's lock until the process ends. Asking again in the process that has it is
/// `JOBLOCK_OK`. Forked children keep the lock, so a daemon can lock first and daemonise after.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_single_instance(
    name: *const c_char,
    options: *const joblock_options,
) -> joblock_result {
    border::call(|| {
        let claim = unsafe { host::claim_instance(border::name(name)?, &*options::get(options)?) }?;
        claim.map_err(|denial| Refusal::busy(denial.message))
    })
}

/// After daemonising, makes this process the holder of a `joblock_single_instance` lock. If every
/// descriptor was closed, it takes the lock again. `JOBLOCK_BUSY` means that another process was
/// quicker, or that there is no such lock to adopt.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_adopt(name: *const c_char) -> joblock_result {
    border::call(|| {
        host::claim_adoption(unsafe { border::name(name) }?)?
            .map_err(|denial| Refusal::busy(denial.message))
    })
}

//! Keeping a `fork()` out of the moments that a child could not recover from.
//!
//! A child has only the thread that forked. Whatever another thread had locked or half done stays
//! so for ever. So a fork waits until no other thread is inside [`without_forks`].
//!
//! It takes no mutex to wait, because a signal handler may fork in the middle of joblock's own
//! code, and would wait for the thread that it has interrupted.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// A thread that hangs in there, as on a dead NFS server, must not stop every fork for good.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_micros(50);

static THREADS_INSIDE: AtomicU32 = AtomicU32::new(0);
static THREADS_FORKING: AtomicU32 = AtomicU32::new(0);
static FORKS: AtomicU64 = AtomicU64::new(0);
static GENERATION: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    /// Other libraries' fork handlers may call joblock, and must not wait for their own fork.
    static IS_FORKING: Cell<bool> = const { Cell::new(false) };
}

/// How often this process and its ancestors have forked.
pub fn forks() -> u64 {
    FORKS.load(SeqCst)
}

/// A number that is greater in a forked child than in its parent.
pub fn generation() -> u64 {
    GENERATION.load(SeqCst)
}

/// Makes other threads' forks wait for `action`, which must be short.
pub fn without_forks<T>(action: impl FnOnce() -> T) -> T {
    if IS_INSIDE.get() || IS_FORKING.get() {
        return action();
    }
    let _inside = Inside::enter();
    action()
}

struct Inside;

impl Inside {
    /// Each side counts itself before it looks for the other, so at least one sees the other.
    fn enter() -> Self {
        // Not `Once`: a fork in the middle of one would leave the child waiting for ever.
        static HOOKED: AtomicBool = AtomicBool::new(false);
        if !HOOKED.load(SeqCst) && !HOOKED.swap(true, SeqCst) {
            // SAFETY: the handlers do not unwind, and make only async-signal-safe calls.
            unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        }
        loop {
            IS_INSIDE.set(true);
            THREADS_INSIDE.fetch_add(1, SeqCst);
            let inside = Self;
            if THREADS_FORKING.load(SeqCst) == 0 {
                return inside;
            }
            drop(inside);
            std::thread::sleep(PAUSE);
        }
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        THREADS_INSIDE.fetch_sub(1, SeqCst);
        IS_INSIDE.set(false);
    }
}

extern "C" fn before_fork() {
    IS_FORKING.set(true);
    THREADS_FORKING.fetch_add(1, SeqCst);
    let start = Instant::now();
    while THREADS_INSIDE.load(SeqCst) > IS_INSIDE.get().into() && start.elapsed() < LONGEST_WAIT {
        std::thread::sleep(PAUSE);
    }
    FORKS.fetch_add(1, SeqCst);
}

extern "C" fn in_parent() {
    // The handlers may have been registered, by another thread, after this fork had begun.
    if IS_FORKING.replace(false) {
        THREADS_FORKING.fetch_sub(1, SeqCst);
    }
}

extern "C" fn in_child() {
    GENERATION.fetch_add(1, SeqCst);
    super::descriptor_table::close_in_child();
    THREADS_INSIDE.store(IS_INSIDE.get().into(), SeqCst);
    THREADS_FORKING.store(0, SeqCst);
    IS_FORKING.set(false);
}

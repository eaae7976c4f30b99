//! Starting the job and seeing it to its end, one module for each platform.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;

/// The longest grace period for a job that has lost its lock, whose next run may have started.
#[cfg(unix)]
const UNLOCKED_GRACE: std::time::Duration = std::time::Duration::from_secs(3);

/// How a job that did start came to an end.
pub enum Ending {
    Exited(i32),
    #[cfg(unix)]
    Signalled {
        signal: i32,
        from_terminal: bool,
    },
    /// We ended it at its time limit.
    TimedOut,
    /// We ended it because it no longer had the lock.
    LockLost,
    /// It was ended because nothing was left to notice the loss of its lock.
    #[cfg(unix)]
    Unwatched,
}

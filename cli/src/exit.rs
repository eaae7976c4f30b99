//! How a command ends.

/// An exit code, or the message of one of joblock's own errors.
pub type Exit = Result<i32, Box<dyn std::error::Error>>;

/// The exit code for joblock's own errors, usage included.
pub const OWN_ERROR: i32 = 125;
/// That of `joblock flock` for bad usage, as in sysexits.h.
#[cfg(unix)]
pub const FLOCK_USAGE: i32 = 64;

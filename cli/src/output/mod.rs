//! What `joblock run` prints: its own messages, and the job's output when that passes through it.

mod capture;
mod cause;
pub mod messages;
mod pipe;
mod spool;
mod stream;
mod tail;
#[cfg(unix)]
mod takeover;

use std::time::Duration;

pub use self::capture::{Capture, Kept};
#[cfg(unix)]
pub use self::stream::position_in_data_file;

/// The most that is read or written at once.
const CHUNK: usize = 64 * 1024;
/// How long a stream may take nothing before we stop waiting to print on it.
const STALL_TIME: Duration = Duration::from_secs(2);

//! What `joblock run` prints: its own messages, and the job's output when that passes through it.

pub mod messages;

use std::time::Duration;

/// How long a stream may take nothing before we stop waiting to print on it.
const STALL_TIME: Duration = Duration::from_secs(2);

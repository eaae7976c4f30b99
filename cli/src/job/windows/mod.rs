//! The job is our child, on our console: so Ctrl-C reaches it just as it would without us. It
//! cannot inherit the lock, and so it must not outlive us.

mod arguments;
mod console;
mod tree;

use std::io;
use std::os::windows::io::AsRawHandle;
use std::process::Command;
use std::time::{Duration, Instant};

use joblock::Lock;
use windows_sys::Win32::Foundation::WAIT_TIMEOUT;
use windows_sys::Win32::System::Threading::WaitForSingleObject;

pub use self::arguments::command;
use self::tree::Tree;
use super::Ending;

/// How often a lock that can be lost is looked at.
const TICK: Duration = Duration::from_millis(50);
const LONGEST_WAIT: Duration = Duration::from_secs(86_400);

/// Runs `command` until it exits, reaches `time_limit` or loses `lock`. There is no grace, since
/// Windows has no way to ask one program on a shared console to stop.
pub fn run(
    mut command: Command,
    lock: &Lock,
    time_limit: Option<Duration>,
    _grace: Duration,
) -> io::Result<Ending> {
    let watched = lock.can_be_lost();
    let tree = Tree::enter()?;
    let mut job = command.spawn()?;
    console::outlast_the_job();

    let start = Instant::now();
    let ending = loop {
        let time_left = time_limit.unwrap_or(Duration::MAX).saturating_sub(start.elapsed());
        if ends_within(&job, time_left.min(if watched { TICK } else { LONGEST_WAIT })) {
            let code = job.wait()?.code().unwrap_or_default();
            tree.spare();
            return Ok(Ending::Exited(code));
        } else if time_left.is_zero() {
            break Ending::TimedOut;
        } else if watched && !lock.held() {
            break Ending::LockLost;
        }
    };
    tree.end();
    Ok(ending)
}

fn ends_within(process: &impl AsRawHandle, timeout: Duration) -> bool {
    let milliseconds = timeout.as_micros().div_ceil(1000) as u32;
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(process.as_raw_handle(), milliseconds) != WAIT_TIMEOUT }
}

//! Our standard output and error, without `std`'s buffer and lock.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// How long to leave a full stream that another process has made non-blocking.
const RETRY_TIME: Duration = Duration::from_millis(5);

static WRITTEN: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Output,
    Errors,
}

impl Stream {
    /// In the order of their numbers.
    pub const BOTH: [Self; 2] = [Self::Output, Self::Errors];

    pub fn write(self, mut bytes: &[u8]) -> io::Result<()> {
        let mut file = self.file();
        while !bytes.is_empty() {
            match file.write(bytes) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => {
                    WRITTEN.fetch_add(count, Relaxed);
                    bytes = &bytes[count..];
                }
                Err(full) if full.kind() == ErrorKind::WouldBlock => std::thread::sleep(RETRY_TIME),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }

    #[cfg(unix)]
    fn file(self) -> ManuallyDrop<File> {
        // SAFETY: a standard stream stays open, and the file is never dropped.
        ManuallyDrop::new(unsafe { std::os::fd::FromRawFd::from_raw_fd(self as i32 + 1) })
    }

    #[cfg(windows)]
    fn file(self) -> ManuallyDrop<File> {
        use std::os::windows::io::{AsRawHandle, FromRawHandle};
        let handle = match self {
            Self::Output => io::stdout().as_raw_handle(),
            Self::Errors => io::stderr().as_raw_handle(),
        };
        // SAFETY: a standard stream stays open, and the file is never dropped.
        ManuallyDrop::new(unsafe { File::from_raw_handle(handle) })
    }
}

/// Whether both streams go to one place, as under cron or systemd, on a terminal, or after `2>&1`.
#[cfg(unix)]
pub fn are_one_file() -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |stream: Stream| stream.file().metadata().map(|it| (it.dev(), it.ino()));
    matches!(Stream::BOTH.map(identity), [Ok(output), Ok(errors)] if output == errors)
}

#[cfg(windows)]
pub fn are_one_file() -> bool {
    use std::io::IsTerminal;
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Foundation::{CompareObjectHandles, FALSE};

    let (output, errors) = (io::stdout(), io::stderr());
    // SAFETY: this only compares two handles, and answers false for one that is not open.
    let is_a_copy = unsafe { CompareObjectHandles(output.as_raw_handle(), errors.as_raw_handle()) };
    is_a_copy != FALSE || (output.is_terminal() && errors.is_terminal())
}

/// How far standard output has got, if `>` has sent it to a file of its own. Unlike a log that is
/// appended to, such a file is meant to hold one whole output.
#[cfg(unix)]
pub fn position_in_data_file() -> Option<u64> {
    use std::io::Seek;

    use rustix::fs::{OFlags, fcntl_getfl};

    let mut file = Stream::Output.file();
    let is_appended_to = fcntl_getfl(&*file).ok()?.contains(OFlags::APPEND);
    let is_data = file.metadata().ok()?.is_file() && !is_appended_to && !are_one_file();
    file.stream_position().ok().filter(|_| is_data)
}

/// A number that changes whenever either stream takes something.
pub fn progress() -> usize {
    WRITTEN.load(Relaxed)
}

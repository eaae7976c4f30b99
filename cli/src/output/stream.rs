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

/// A number that changes whenever either stream takes something.
pub fn progress() -> usize {
    WRITTEN.load(Relaxed)
}

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::FALSE;
use windows_sys::Win32::System::Pipes::{CreatePipe, PeekNamedPipe};

/// Such a pipe cannot be waited for, so it has room for what a job prints while we sleep.
const CAPACITY: u32 = 1 << 20;
const SLEEP: Duration = Duration::from_millis(10);

pub fn new() -> io::Result<(PipeReader, PipeWriter)> {
    let (mut reader, mut writer) = (null_mut(), null_mut());
    // SAFETY: on success both are new handles, which nobody else owns.
    unsafe {
        if CreatePipe(&mut reader, &mut writer, null(), CAPACITY) == FALSE {
            return Err(io::Error::last_os_error());
        }
        Ok((PipeReader::from_raw_handle(reader), PipeWriter::from_raw_handle(writer)))
    }
}

/// Answers `WouldBlock` if the pipe is empty.
pub fn read_now(mut pipe: &PipeReader, buffer: &mut [u8]) -> io::Result<usize> {
    let mut waiting = 0;
    // SAFETY: the handle is open, and only the count is asked for.
    let is_open = unsafe {
        PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut waiting, null_mut())
    } != FALSE;
    if is_open && waiting == 0 { Err(io::ErrorKind::WouldBlock.into()) } else { pipe.read(buffer) }
}

/// Sleeps until one of `pipes` may have data, or may have ended.
pub fn wait_for_any(_pipes: &[&PipeReader]) {
    std::thread::sleep(SLEEP);
}

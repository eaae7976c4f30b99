//! Windows: `LockFileEx` on one byte of the file.

mod byte;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod connection;
mod default_store;
mod dir;
mod errors;
mod exit;
mod lock_file;
mod mark;

use std::fs::File;
use std::io::{self, Write};
use std::os::windows::fs::FileExt;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::sync::OnceLock;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, FALSE, WAIT_TIMEOUT};
use windows_sys::Win32::System::SystemInformation::{
    ComputerNamePhysicalDnsHostname, GetComputerNameExW,
};
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject,
};

#[cfg(any(feature = "mysql", feature = "postgres"))]
pub use self::connection::{Children, Socket, before_each_fork, pid_space, spawn_without_signals};
pub use self::default_store::default_store;
pub use self::dir::Dir;
use self::errors::{check, has_code};
pub use self::exit::{Exit, SEES_EXIT_CODE, at_exit};
pub use self::lock_file::LockFile;

pub const HOST_STORE_FILE: Option<&str> = None;

/// Nothing here needs to tell one file from another.
#[derive(Clone, Copy)]
pub struct FileId;

/// No file is trusted for its owner here.
pub fn owner_of(_file: &std::fs::Metadata) -> Option<u32> {
    None
}

/// It cannot be told without writing.
pub fn fault_of_directory(_directory: &std::path::Path) -> Option<&'static str> {
    None
}

/// Why no record can be written to a lock file.
pub fn fault_of_file(file: &std::path::Path) -> Option<&'static str> {
    file.metadata().ok()?.permissions().readonly().then_some("it is read-only")
}

/// This host, as records name it.
pub fn host_name() -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(|| {
        let mut name = [0; 256];
        let mut length = name.len() as u32;
        // SAFETY: `length` is the size of `name`.
        let found = check(unsafe {
            GetComputerNameExW(ComputerNamePhysicalDnsHostname, name.as_mut_ptr(), &mut length)
        });
        found.map(|()| String::from_utf16_lossy(&name[..length as usize])).unwrap_or_default()
    })
}

/// Whether a process with this id has not ended.
pub fn is_alive(pid: u32) -> bool {
    // SAFETY: the call answers a new handle or null.
    let opened =
        unsafe { HandleOrNull::from_raw_handle(OpenProcess(PROCESS_SYNCHRONIZE, FALSE, pid)) };
    match OwnedHandle::try_from(opened) {
        // SAFETY: the handle is open.
        Ok(process) => unsafe { WaitForSingleObject(process.as_raw_handle(), 0) == WAIT_TIMEOUT },
        Err(_) => has_code(&io::Error::last_os_error(), ERROR_ACCESS_DENIED),
    }
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    let whole = file.seek_write(bytes, offset)? == bytes.len();
    if whole { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
}

/// One write keeps a line whole. A closed stream must not stop the work.
pub fn write_to_stderr(line: &[u8]) {
    let _ = io::stderr().write_all(line);
}

/// The user, for when the environment names none.
pub fn user() -> String {
    "somebody".into()
}

// Windows has no `fork()`.

pub fn forks() -> u64 {
    0
}

pub fn generation() -> u64 {
    0
}

pub fn without_forks<T>(action: impl FnOnce() -> T) -> T {
    action()
}

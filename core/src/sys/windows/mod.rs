//! Windows: `LockFileEx` on one byte of the file.

mod byte;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod connection;
mod default_store;
mod dir;
mod exit;
mod lock_file;
mod mark;

use std::fs::File;
use std::io;
use std::os::windows::fs::FileExt;
use std::sync::OnceLock;

use windows_sys::Win32::System::SystemInformation::{
    ComputerNamePhysicalDnsHostname, GetComputerNameExW,
};
use windows_sys::core::BOOL;

#[cfg(any(feature = "mysql", feature = "postgres"))]
pub use self::connection::{Children, Socket, between_forks, spawn_without_signals};
pub use self::default_store::default_store;
pub use self::dir::Dir;
pub use self::exit::{SEES_EXIT_CODE, at_exit};
pub use self::lock_file::LockFile;
pub use super::plain::{LockTable, Watch};

/// Nothing here needs to tell one file from another.
#[derive(Clone, Copy)]
pub struct FileId;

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

pub fn read_from_start(file: &File, buffer: &mut [u8]) -> io::Result<usize> {
    file.seek_read(buffer, 0)
}

pub fn write_from_start(file: &File, bytes: &[u8]) -> io::Result<()> {
    let whole = file.seek_write(bytes, 0)? == bytes.len();
    if whole { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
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

fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn has_code(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}

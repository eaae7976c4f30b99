//! `%ProgramData%\joblock`, the store that every account shares.

use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{LocalFree, MAX_PATH};
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;
use windows_sys::Win32::Storage::FileSystem::{
    CreateDirectoryW, FILE_ADD_FILE, FILE_GENERIC_EXECUTE, FILE_GENERIC_READ, FILE_GENERIC_WRITE,
};
use windows_sys::Win32::System::SystemInformation::GetSystemWindowsDirectoryW;

use super::check;

pub fn default_store() -> PathBuf {
    let named = std::env::var_os("ProgramData").map(PathBuf::from);
    // A program that is started with a bare environment must find the same lock.
    let usual = || windows_directory().with_file_name("ProgramData");
    named.filter(|path| path.is_absolute()).unwrap_or_else(usual).join("joblock")
}

pub fn is(path: &Path) -> bool {
    path.components().as_path().as_os_str().eq_ignore_ascii_case(default_store())
}

/// Makes the directory and sets its rights in one step, so that no file is created in between.
pub fn create() -> io::Result<()> {
    let path: Vec<u16> = default_store().as_os_str().encode_wide().chain([0]).collect();
    let rights: Vec<u16> = rights().encode_utf16().chain([0]).collect();
    let mut security = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        ..Default::default()
    };
    // SAFETY: both strings end in NUL, and the descriptor is freed after its one use.
    let created = unsafe {
        check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            rights.as_ptr(),
            SDDL_REVISION_1,
            &mut security.lpSecurityDescriptor,
            null_mut(),
        ))?;
        let created = check(CreateDirectoryW(path.as_ptr(), &security));
        LocalFree(security.lpSecurityDescriptor);
        created
    };
    match created {
        Err(raced) if raced.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        created => created,
    }
}

/// With the rights that it would inherit, a file could be written only by the account that made it,
/// and nobody else's runs would be recorded. So everyone (`WD`) may add files, and read and write
/// them all. The system (`SY`) and administrators (`BA`) may do more, such as delete one.
fn rights() -> String {
    let directory = FILE_GENERIC_READ | FILE_GENERIC_EXECUTE | FILE_ADD_FILE;
    let files = FILE_GENERIC_READ | FILE_GENERIC_WRITE;
    format!("D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;;{directory:#x};;;WD)(A;OIIO;{files:#x};;;WD)")
}

fn windows_directory() -> PathBuf {
    let mut path = [0; MAX_PATH as usize];
    // SAFETY: `path` has room for `MAX_PATH` units.
    let length = unsafe { GetSystemWindowsDirectoryW(path.as_mut_ptr(), MAX_PATH) };
    OsString::from_wide(path.get(..length as usize).unwrap_or_default()).into()
}

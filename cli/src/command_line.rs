//! Taking over the command line, which `ps` shows to every user.

use std::ffi::{CStr, OsString};
use std::os::unix::ffi::OsStringExt;

/// Copies the arguments, and then overwrites the secrets in the originals.
///
/// # Safety
///
/// These are `main`'s parameters, and no other thread has started.
pub unsafe fn take(count: libc::c_int, arguments: *const *mut libc::c_char) -> Vec<OsString> {
    let mut copies: Vec<OsString> = Vec::new();
    for index in 0..count as usize {
        // SAFETY: the C runtime passes `count` strings, which the program may modify.
        let original = unsafe {
            let start = *arguments.add(index);
            std::slice::from_raw_parts_mut(start.cast::<u8>(), CStr::from_ptr(start).count_bytes())
        };
        let copy = OsString::from_vec(original.to_vec());
        let previous = copies.last().map_or(&[][..], |it| it.as_encoded_bytes());
        if let Some(start) = start_of_secret(previous, original) {
            original[start..].fill(b'*');
            #[cfg(target_os = "freebsd")]
            replace_the_kernels_copy();
        }
        copies.push(copy);
    }
    copies
}

/// Any part of a URL may be a token, and a hook's line may quote one in any way. So all that follows
/// the scheme is hidden.
fn start_of_secret(previous: &[u8], argument: &[u8]) -> Option<usize> {
    if previous == b"--ping-header" {
        return Some(0);
    }
    if argument.starts_with(b"--ping-header=") {
        return Some("--ping-header=".len());
    }
    let separator = argument.windows(3).position(|bytes| bytes == b"://")?;
    Some(separator + 3)
}

#[cfg(target_os = "freebsd")]
fn replace_the_kernels_copy() {
    // SAFETY: the format is a C string that takes no arguments.
    unsafe { libc::setproctitle(c"-joblock".as_ptr()) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_overwritten_in_the_originals_alone() {
        let given = ["--ping=https://h/k", "--ping-header", "A: b", "--ping-header=A: b", "/a:b"];
        let mut originals = given.map(|word| format!("{word}\0").into_bytes());
        let pointers = originals.each_mut().map(|bytes| bytes.as_mut_ptr().cast());
        // SAFETY: each is a C string that may be modified.
        assert_eq!(unsafe { take(5, pointers.as_ptr()) }, given);
        let shown = "--ping=https://***\0--ping-header\0****\0--ping-header=****\0/a:b\0";
        assert_eq!(originals.concat(), shown.as_bytes());
    }
}

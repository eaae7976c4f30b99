//! Users and groups, as the password database has them.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::process;

/// A group with very many members needs a large buffer.
const LARGEST_ENTRY: usize = 16 << 20;

/// A user.
pub struct Account {
    /// Its number.
    pub uid: u32,
    /// Its first group.
    pub gid: u32,
    /// What it logs in as.
    pub name: String,
    /// It need not exist.
    pub home: PathBuf,
}

impl Account {
    /// The user with this number.
    pub fn of(uid: u32) -> Option<Self> {
        // SAFETY: `look_up` passes on what the call takes.
        let call = |entry, buffer, size, found| unsafe {
            libc::getpwuid_r(uid, entry, buffer, size, found)
        };
        look_up(call, Self::read)
    }

    /// The user with this name.
    pub fn named(name: &str) -> Option<Self> {
        let name = CString::new(name).ok()?;
        // SAFETY: `name` is a C string, and `look_up` passes on what else the call takes.
        let call = |entry, buffer, size, found| unsafe {
            libc::getpwnam_r(name.as_ptr(), entry, buffer, size, found)
        };
        look_up(call, Self::read)
    }

    /// Whether the database has it in this group.
    pub fn is_in(&self, gid: u32) -> bool {
        self.gid == gid || Group::of(gid).is_some_and(|group| group.members.contains(&self.name))
    }

    fn read(entry: &libc::passwd) -> Self {
        // SAFETY: an entry's strings last as long as it does.
        let (name, home) = unsafe { (bytes(entry.pw_name), bytes(entry.pw_dir)) };
        Self {
            uid: entry.pw_uid,
            gid: entry.pw_gid,
            name: String::from_utf8_lossy(name).into(),
            home: OsStr::from_bytes(home).into(),
        }
    }
}

pub struct Group {
    pub name: String,
    members: Vec<String>,
}

impl Group {
    pub fn of(gid: u32) -> Option<Self> {
        // SAFETY: `look_up` passes on what the call takes.
        let call = |entry, buffer, size, found| unsafe {
            libc::getgrgid_r(gid, entry, buffer, size, found)
        };
        look_up(call, Self::read)
    }

    fn read(entry: &libc::group) -> Self {
        // SAFETY: an entry's strings last as long as it does.
        let text = |string| String::from_utf8_lossy(unsafe { bytes(string) }).into_owned();
        // SAFETY: the list ends in a null pointer, which is not passed. macOS does not align it.
        let member = |index| unsafe { entry.gr_mem.add(index).read_unaligned() };
        let members = (0..).map(member).take_while(|name| !name.is_null()).map(text).collect();
        Self { name: text(entry.gr_name), members }
    }
}

/// The user that this process acts as.
pub fn own_uid() -> u32 {
    process::geteuid().as_raw()
}

/// Whether this process has the rights of a group.
pub fn has_group(gid: u32) -> bool {
    let mut groups = process::getgroups().unwrap_or_default();
    groups.push(process::getegid());
    groups.iter().any(|group| group.as_raw() == gid)
}

/// Makes one of the `get*_r` calls, with a buffer that is large enough.
fn look_up<Entry, T>(
    call: impl Fn(*mut Entry, *mut c_char, usize, *mut *mut Entry) -> c_int,
    read: fn(&Entry) -> T,
) -> Option<T> {
    let mut buffer: Vec<c_char> = vec![0; 4096];
    loop {
        let (mut entry, mut found) = (MaybeUninit::uninit(), std::ptr::null_mut());
        match call(entry.as_mut_ptr(), buffer.as_mut_ptr(), buffer.len(), &mut found) {
            libc::ERANGE if buffer.len() < LARGEST_ENTRY => buffer.resize(buffer.len() * 4, 0),
            // SAFETY: `found` is null, or points to the entry that the call has filled in.
            0 => return unsafe { found.as_ref() }.map(read),
            _ => return None,
        }
    }
}

/// # Safety
///
/// `string` is null, or a C string that lasts for `'a`.
unsafe fn bytes<'a>(string: *mut c_char) -> &'a [u8] {
    // SAFETY: the caller has promised it.
    if string.is_null() { &[] } else { unsafe { CStr::from_ptr(string) }.to_bytes() }
}

//! The job and its descendants, kept together in a Job Object.
//!
//! A process that is added to one after it has started may have had children already, and we may
//! be killed before adding it. So we join the object ourselves, and the job is born in it.

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle, RawHandle};
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::FALSE;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE,
    PROCESS_TERMINATE, TerminateProcess,
};

use super::waiting::{LONGEST_WAIT, ends_within};

const LAST_WRITES: Duration = Duration::from_secs(5);

/// The handle is never closed, since that would end us too: our own end closes it.
pub struct Tree(RawHandle);

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for the list.
#[repr(C)]
struct Listing {
    assigned: u32,
    listed: u32,
    ids: [usize; 1024],
}

impl Tree {
    /// From now on, whatever we start is killed when we end, however we end. Nothing may break
    /// away: Cygwin and MSYS would do so for every program that a script starts.
    pub fn enter() -> io::Result<Self> {
        // SAFETY: null asks for an object with no name, whose handle is not inherited.
        let tree = Self(unsafe { CreateJobObjectW(null(), null()) });
        let entered = !tree.0.is_null()
            && tree.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
            // SAFETY: both handles are open.
            && unsafe { AssignProcessToJobObject(tree.0, GetCurrentProcess()) } != FALSE;
        if entered { Ok(tree) } else { Err(io::Error::last_os_error()) }
    }

    /// Lets what the job has left behind live on.
    pub fn spare(self) {
        self.set_limits(JOB_OBJECT_LIMIT_BREAKAWAY_OK);
    }

    /// Kills every member but us, and returns when they are dead. One that we may not kill is left
    /// for Windows to kill when we end.
    pub fn end(self) {
        loop {
            let mut dying = self.others();
            dying.retain(|member| {
                // SAFETY: the handle is open.
                let killed = unsafe { TerminateProcess(member.as_raw_handle(), 1) } != FALSE;
                // It is also refused for a process that is on its way out, with writes pending.
                if !killed {
                    ends_within(member, LAST_WRITES);
                }
                killed
            });
            if dying.is_empty() {
                break;
            }
            dying.iter().for_each(|member| while !ends_within(member, LONGEST_WAIT) {});
        }
    }

    fn set_limits(&self, flags: u32) -> bool {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: `limits` is of the type that `class` names.
        unsafe { SetInformationJobObject(self.0, class, (&raw const limits).cast(), size) != FALSE }
    }

    /// The living members but us, or as many as one listing holds.
    fn others(&self) -> Vec<OwnedHandle> {
        let mut listing = Listing { assigned: 0, listed: 0, ids: [0; _] };
        let (class, size) = (JobObjectBasicProcessIdList, size_of_val(&listing) as u32);
        // SAFETY: `listing` is laid out as `class` requires.
        unsafe {
            QueryInformationJobObject(self.0, class, (&raw mut listing).cast(), size, null_mut());
        }
        let ids = listing.ids.iter().take(listing.listed as usize).map(|&id| id as u32);
        ids.filter(|&id| id != std::process::id()).filter_map(|id| self.member(id)).collect()
    }

    /// The id may have passed to a stranger since it was listed. The handle cannot.
    fn member(&self, id: u32) -> Option<OwnedHandle> {
        let rights = PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE | PROCESS_TERMINATE;
        // SAFETY: the call answers a new handle or null.
        let opened = unsafe { HandleOrNull::from_raw_handle(OpenProcess(rights, FALSE, id)) };
        let process = OwnedHandle::try_from(opened).ok()?;
        let mut is_member = FALSE;
        // SAFETY: both handles are open.
        unsafe { IsProcessInJob(process.as_raw_handle(), self.0, &mut is_member) };
        (is_member != FALSE).then_some(process)
    }
}

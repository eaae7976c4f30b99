//! What a lock in a database needs of the system: its socket kept as safe as a lock file is, and a
//! thread that the host program never notices.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::thread::{Builder, JoinHandle};

use socket2::{Domain, SockRef, Type};

use super::descriptor::Descriptor;

/// A socket that is not a standard stream, and that forked children do not keep.
pub struct Socket(Descriptor);

impl Socket {
    pub fn new(domain: Domain) -> io::Result<Self> {
        Descriptor::open(|| Ok(socket2::Socket::new(domain, Type::STREAM, None)?.into())).map(Self)
    }

    pub fn get(&self) -> SockRef<'_> {
        SockRef::from(&*self.0)
    }

    /// Whether the descriptor is still ours.
    pub fn verify(&mut self) -> bool {
        self.0.verify()
    }

    pub fn copy(&self) -> io::Result<OwnedFd> {
        Ok(self.0.try_clone()?.into())
    }
}

/// A thread inherits its mask, so this one never takes a signal that is meant for the program.
pub fn spawn_without_signals(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` fills `all` before it is read, and the second call fills `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let thread = Builder::new().name("joblock".into()).spawn(work);
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    thread
}

/// A text that is equal for two processes of one host name if they see the same pids. Containers
/// may share a name.
pub fn pid_space() -> Option<String> {
    if !cfg!(target_os = "linux") {
        return Some(std::env::consts::OS.into());
    }
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = std::fs::read_link("/proc/self/ns/pid").ok()?;
    Some(format!("{} {}", boot.trim(), namespace.display()))
}

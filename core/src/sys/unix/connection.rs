//! What a lock in a database needs of the system: its socket kept as safe as a lock file is, and a
//! thread that the host program never notices.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::{Domain, SockRef, Type};

use super::descriptor::Descriptor;

/// How long a forked child is given to reach its `exec`.
const EXEC_TIME: Duration = Duration::from_millis(20);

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

/// The children that this process forks, for as long as they neither end nor `exec`. Each keeps one
/// end of a socket pair, and the other end sees when the last has gone.
pub struct Children(Option<[Descriptor; 2]>);

impl Children {
    pub fn from_now_on() -> Self {
        let ends = UnixStream::pair().and_then(|(ours, theirs)| {
            let mut theirs = Descriptor::open(|| Ok(theirs.into()))?;
            theirs.share_with_children();
            Ok([Descriptor::open(|| Ok(ours.into()))?, theirs])
        });
        Self(ends.ok())
    }

    pub fn are_gone(mut self) -> bool {
        self.forget_closed_ends();
        let Some([ours, theirs]) = self.0.take() else { return true };
        drop(theirs);
        let limit = Timespec::try_from(EXEC_TIME).ok();
        poll(&mut [PollFd::new(&*ours, PollFlags::IN)], limit.as_ref()) == Ok(1)
    }

    fn forget_closed_ends(&mut self) {
        // Not `&&`: each check also keeps a descriptor that is not ours from being closed.
        self.0.take_if(|[ours, theirs]| !(ours.verify() & theirs.verify()));
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        self.forget_closed_ends();
    }
}

//! Forked children that keep a copy of a connection's socket, until they end or `exec`.
//!
//! Each also keeps one end of a socket pair whose other end only the parent has. So each side sees
//! when the other has gone, whatever has become of its pid.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, Once, Weak};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{Shutdown, shutdown};

use super::connection::Socket;
use super::descriptor::Descriptor;
use super::fork::{forks, without_forks};
use crate::sys::mutex;

type Action = Weak<dyn Fn() + Send + Sync>;

static ACTIONS: Mutex<Vec<Action>> = Mutex::new(Vec::new());

/// Has each `fork()` wait for `action`, for as long as that exists.
pub fn before_each_fork(action: Action) {
    static HOOK: Once = Once::new();
    without_forks(|| {
        let mut actions = mutex::lock(&ACTIONS);
        actions.retain(|action| action.strong_count() > 0);
        actions.push(action);
        // The last handler to be registered runs first, so this runs before other threads are held.
        // SAFETY: the handler does not unwind, and runs in the parent.
        HOOK.call_once(|| unsafe { _ = libc::pthread_atfork(Some(before_fork), None, None) });
    });
}

extern "C" fn before_fork() {
    // A signal handler that has interrupted joblock would wait for itself.
    if mutex::any_held() {
        return;
    }
    let actions = without_forks(|| mutex::lock(&ACTIONS).clone());
    for action in actions.iter().filter_map(Weak::upgrade) {
        action();
    }
}

pub struct Children {
    socket: Descriptor,
    /// The pair for the children to come, and how often the process had forked when it was made.
    ours: Descriptor,
    theirs: Descriptor,
    forks: u64,
    /// Our ends of the pairs that earlier children have.
    earlier: Vec<Descriptor>,
}

impl Children {
    pub fn keeping(socket: &Socket) -> io::Result<Self> {
        without_forks(|| {
            let socket = inheritable(socket.copy()?)?;
            let (ours, theirs) = pair()?;
            Ok(Self { socket, ours, theirs, forks: forks(), earlier: Vec::new() })
        })
    }

    /// In the parent. Each child is given `patience` to reach its `exec`.
    pub fn are_gone(&mut self, patience: Duration) -> bool {
        if self.forks != forks() && self.start_new_pair().is_err() {
            return false;
        }
        self.earlier.retain_mut(|ours| ours.verify() && !is_hung_up(ours, patience));
        self.earlier.is_empty()
    }

    /// False if a daemoniser has closed it.
    pub fn has_socket(&mut self) -> bool {
        self.socket.verify()
    }

    /// In a child: whether the parent goes within `patience`.
    pub fn outlive_parent(&mut self, patience: Duration) -> bool {
        self.theirs.verify() && is_hung_up(&self.theirs, patience)
    }

    /// Ends the connection for all who have it.
    pub fn hang_up(&mut self) {
        if self.has_socket() {
            let _ = shutdown(&*self.socket, Shutdown::Both);
        }
    }

    /// For as long as we have the children's end too, ours cannot show that they have gone.
    fn start_new_pair(&mut self) -> io::Result<()> {
        without_forks(|| {
            self.theirs.verify();
            let (ours, theirs) = pair()?;
            self.earlier.push(std::mem::replace(&mut self.ours, ours));
            (self.theirs, self.forks) = (theirs, forks());
            Ok(())
        })
    }
}

/// The check keeps a descriptor that is no longer ours from being closed.
impl Drop for Children {
    fn drop(&mut self) {
        let current = [&mut self.socket, &mut self.ours, &mut self.theirs];
        for descriptor in current.into_iter().chain(&mut self.earlier) {
            descriptor.verify();
        }
    }
}

fn pair() -> io::Result<(Descriptor, Descriptor)> {
    let (ours, theirs) = UnixStream::pair()?;
    Ok((Descriptor::open(|| Ok(ours.into()))?, inheritable(theirs.into())?))
}

fn inheritable(opened: OwnedFd) -> io::Result<Descriptor> {
    let mut descriptor = Descriptor::open(|| Ok(opened))?;
    descriptor.share_with_children();
    Ok(descriptor)
}

fn is_hung_up(end: &Descriptor, patience: Duration) -> bool {
    let limit = Timespec::try_from(patience).ok();
    retry_on_intr(|| poll(&mut [PollFd::new(&**end, PollFlags::IN)], limit.as_ref())) == Ok(1)
}

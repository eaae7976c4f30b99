//! The queue of one user's waiters for one lock.
//!
//! It is the backlog of a listening socket in the abstract namespace. The head has the socket, and
//! the others have connected to it and sleep in `poll`, which a timeout or a signal can end. A head
//! that leaves sends the socket to the first of them who is still there. If it dies, the kernel
//! hangs up on them all, and they queue again.
//!
//! The queue only says who watches. It never decides who holds the lock, and every waiter still
//! tries for that a few times a second, so a head that is stopped delays nobody for long.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use rustix::process::geteuid;

use crate::sys::unix::descriptor::Descriptor;

const LONGEST_QUEUE: i32 = 4096;
/// How soon to try again to join a queue that is full, or whose head is coming or going.
const REJOINING_TIME: Duration = Duration::from_millis(20);
const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

pub struct Queue {
    name: String,
    position: Position,
}

enum Position {
    Outside,
    Behind(Descriptor),
    Head(Descriptor),
    /// There can be no queue, so this waiter watches for itself.
    Alone,
}

impl Queue {
    pub fn new(directory: &Path, purpose: &impl Hash) -> Self {
        let directory = directory.metadata().map(|found| (found.dev(), found.ino())).ok();
        let mut hasher = DefaultHasher::new();
        (geteuid().as_raw(), directory, purpose).hash(&mut hasher);
        Self { name: format!("joblock/{:016x}", hasher.finish()), position: Position::Outside }
    }

    /// Joins the queue if need be, and answers whether it is for us to watch.
    pub fn is_head(&mut self) -> bool {
        if matches!(self.position, Position::Outside) {
            self.position = self.join().unwrap_or(Position::Alone);
        }
        matches!(self.position, Position::Head(_) | Position::Alone)
    }

    /// Sleeps for at most `limit`, and answers whether the queue has moved.
    pub fn wait_for_turn(&mut self, limit: Duration) -> bool {
        let Position::Behind(connection) = &self.position else {
            std::thread::sleep(limit.min(REJOINING_TIME));
            return false;
        };
        let mut connections = [PollFd::new(&**connection, PollFlags::IN)];
        if poll(&mut connections, Timespec::try_from(limit).ok().as_ref()) != Ok(1) {
            return false;
        }
        let socket = Descriptor::open(|| receive(connection));
        self.position = socket.map_or(Position::Outside, Position::Head);
        true
    }

    pub fn leave(&mut self) {
        let position = std::mem::replace(&mut self.position, Position::Outside);
        if let Position::Head(mut socket) = position
            && socket.verify()
        {
            while let Ok(next) = Descriptor::open(|| Ok(net::accept_with(&*socket, FLAGS)?)) {
                if is_our_user(&next) && send(&next, &socket).is_ok() {
                    break;
                }
            }
        }
    }

    fn join(&self) -> io::Result<Position> {
        let address = SocketAddrUnix::new_abstract_name(self.name.as_bytes())?;
        let socket = Descriptor::open(|| {
            Ok(net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None)?)
        })?;
        if net::bind(&*socket, &address).is_ok() {
            net::listen(&*socket, LONGEST_QUEUE)?;
            return Ok(Position::Head(socket));
        }
        match net::connect(&*socket, &address) {
            Ok(()) if is_our_user(&socket) => Ok(Position::Behind(socket)),
            Err(Errno::CONNREFUSED | Errno::AGAIN) => Ok(Position::Outside),
            _ => Ok(Position::Alone),
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.leave();
    }
}

/// Any user can take a name in the abstract namespace, or connect to one.
fn is_our_user(connection: &Descriptor) -> bool {
    net::sockopt::socket_peercred(&**connection).is_ok_and(|peer| peer.uid == geteuid())
}

fn send(connection: &Descriptor, socket: &Descriptor) -> rustix::io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let sockets = [socket.as_fd()];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&sockets));
    net::sendmsg(&**connection, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)
}

fn receive(connection: &Descriptor) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut byte = [0];
    let data = &mut [IoSliceMut::new(&mut byte)];
    net::recvmsg(&**connection, data, &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    socket.ok_or_else(|| Errno::CONNRESET.into())
}

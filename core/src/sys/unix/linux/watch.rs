//! Sleeping until a lock may be free.
//!
//! A blocking `flock` has no time limit, and only a signal ends it. inotify reports the holder's
//! last write and its close, which its death causes too. Only the waiter at the head of the
//! [`Queue`] watches, so a release wakes one process and a crowd uses one inotify instance.

use std::hash::Hash;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::queue::Queue;
use crate::sys::unix::descriptor::Descriptor;

pub struct Watch {
    queue: Queue,
    events: Option<Descriptor>,
    watched: Option<i32>,
}

impl Watch {
    /// Waiters queue with those that give the same directory and `purpose`.
    pub fn new(directory: &Path, purpose: &impl Hash) -> Self {
        Self { queue: Queue::new(directory, purpose), events: None, watched: None }
    }

    /// Sleeps until something happens to the file, a signal arrives or the time is over: `short` at
    /// the head of the queue, and `long` behind it. Answers whether there is news.
    pub fn sleep(&mut self, file: &Path, short: Duration, long: Duration) -> bool {
        if !self.queue.is_head() {
            return self.queue.wait_for_turn(long);
        }
        if self.events.is_none() {
            let flags = CreateFlags::CLOEXEC | CreateFlags::NONBLOCK;
            self.events = Descriptor::open(|| Ok(inotify::init(flags)?)).ok();
        }
        let (Some(mut events), Ok(timeout)) = (self.events.as_deref(), Timespec::try_from(short))
        else {
            // The user has run out of inotify instances.
            std::thread::sleep(short);
            return false;
        };
        let changes =
            WatchFlags::CLOSE | WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::MOVE_SELF;
        // Asked each time, because the path may have come to name another file.
        let watched = inotify::add_watch(events, file, changes | WatchFlags::DONT_FOLLOW).ok();
        if std::mem::replace(&mut self.watched, watched) != watched {
            return true;
        }
        let _ = poll(&mut [PollFd::new(events, PollFlags::IN)], Some(&timeout));
        events.read(&mut [0; 4096]).is_ok()
    }

    /// Leaves the queue and ends the watching, which the kernel finishes in its own time. Closing
    /// is quick after that.
    pub fn stop(&mut self) {
        self.queue.leave();
        if let (Some(events), Some(watched)) = (self.events.as_deref(), self.watched.take()) {
            let _ = inotify::remove_watch(events, watched);
        }
    }
}

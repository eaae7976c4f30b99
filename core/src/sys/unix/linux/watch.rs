//! Sleeping until a lock may be free.
//!
//! A blocking `flock` has no time limit, and only a signal ends it. inotify reports the holder's
//! last write and its close, which its death causes too.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::sys::unix::descriptor::Descriptor;

pub struct Watch {
    /// `None` when the user has run out of inotify instances: then naps alone have to do.
    events: Option<Descriptor>,
    watched: Option<i32>,
}

impl Watch {
    pub fn new() -> Self {
        let events =
            Descriptor::open(|| Ok(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?));
        Self { events: events.ok(), watched: None }
    }

    /// Sleeps until something happens to the file, a signal arrives or `nap` is over. Answers
    /// whether something happened to the file.
    pub fn sleep(&mut self, file: &Path, nap: Duration) -> bool {
        let (Some(mut events), Ok(timeout)) = (self.events.as_deref(), Timespec::try_from(nap))
        else {
            std::thread::sleep(nap);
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

    /// Ends the watching, which the kernel finishes in its own time. Closing is quick after that.
    pub fn stop(&mut self) {
        if let (Some(events), Some(watched)) = (self.events.as_deref(), self.watched.take()) {
            let _ = inotify::remove_watch(events, watched);
        }
    }
}

//! Ending the job of a wrapper that has been killed or stopped, where the lock depends on it.
//!
//! A file lock lasts as long as the job has its descriptor. A database's lasts only while somebody
//! talks to the server, and only the wrapper would notice its loss. So the job's parent is a keeper:
//! a copy of us that holds the connection open, and ends the job when it stops hearing from us.

use std::io::{self, ErrorKind::WouldBlock, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

use super::TICK;
use super::signals::Signals;
use super::tree::Tree;
use crate::job::UNLOCKED_GRACE;

/// The wrapper doubts its lock after 11s of silence, and the server frees it after 30s. This and
/// [`UNLOCKED_GRACE`] fit in between.
const PATIENCE: Duration = Duration::from_secs(15);

/// Starts the job.
type Launch<'a> = &'a mut dyn FnMut() -> io::Result<Pid>;

const ALIVE: u8 = 0;
const WHOLE_TREE: u8 = 1;

pub struct Keeper {
    pub pid: Pid,
    /// We send the two bytes above. It sends the job's pid (or minus `errno`), and then its status.
    line: UnixStream,
}

impl Keeper {
    /// Starts a keeper, and answers the pid of the job that it has started. The keeper holds on to
    /// `launch`, and so to the lock's descriptors in it.
    pub fn start(launch: Launch, signals: &Signals, grace: Duration) -> io::Result<(Self, Pid)> {
        let (line, keepers_end) = UnixStream::pair()?;
        // SAFETY: the only other thread is the lock's own. The child shares no mutex with it but
        // the allocator's, which `fork` leaves usable, and it never returns from here.
        let pid = match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error()),
            0 => {
                drop(line);
                let keep = || keep(launch, &keepers_end, signals, grace.min(UNLOCKED_GRACE));
                let _ = panic::catch_unwind(AssertUnwindSafe(keep));
                // SAFETY: it ends the process, and leaves the exit handlers to the wrapper.
                unsafe { libc::_exit(0) }
            }
            pid => Pid::from_raw(pid).expect("a child's pid is positive"),
        };
        drop(keepers_end);
        let job = match receive(&line)? {
            errno @ ..=0 => return Err(io::Error::from_raw_os_error(-errno)),
            job => Pid::from_raw(job).expect("it is positive"),
        };
        line.set_nonblocking(true)?;
        Ok((Self { pid, line }, job))
    }

    /// Tells it that we are still watching the lock.
    pub fn reassure(&self) {
        let _ = (&self.line).write(&[ALIVE]);
    }

    /// Tells it to stay for the job's last descendant, and not just for the job.
    pub fn keep_whole_tree(&self) {
        let _ = (&self.line).write(&[WHOLE_TREE]);
    }

    /// Once it has exited: how the job ended, unless the keeper gave up on us or was killed.
    pub fn report(self) -> Option<ExitStatus> {
        receive(&self.line).ok().map(ExitStatus::from_raw)
    }
}

fn receive(mut line: &UnixStream) -> io::Result<i32> {
    let mut number = [0; 4];
    line.read_exact(&mut number).map(|()| i32::from_ne_bytes(number))
}

/// The keeper's life. Signals other than KILL do nothing to it.
fn keep(launch: Launch, mut line: &UnixStream, signals: &Signals, grace: Duration) {
    // So that `killall joblock` does not take both of us.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(c"job-keeper");
    let tree = Tree::before_the_job();
    Tree::adopt_orphans();
    let job = match line.set_nonblocking(true).and_then(|()| launch()) {
        Ok(job) => job,
        Err(cause) => {
            let errno = cause.raw_os_error().unwrap_or(libc::EINVAL);
            return drop(line.write_all(&(-errno).to_ne_bytes()));
        }
    };
    // The job stays in the wrapper's group. We leave it, to outlast a KILL or a Ctrl-Z sent there.
    let _ = process::setsid();
    let _ = line.write_all(&job.as_raw_pid().to_ne_bytes());

    let (mut heard, mut status, mut whole_tree) = (Instant::now(), None, false);
    while heard.elapsed() < PATIENCE {
        status = status.or(reap(job));
        let mut words = [ALIVE; 256];
        match line.read(&mut words) {
            Ok(1..) => heard = Instant::now(),
            Err(nothing) if nothing.kind() == WouldBlock => {}
            _ => break,
        }
        whole_tree |= words.contains(&WHOLE_TREE);
        if let Some(status) = status.filter(|_| !(whole_tree && has_children())) {
            // The same KILL may have hit the wrapper, whose end of the line is not closed yet.
            let is_orderly = status.terminating_signal() != Some(libc::SIGKILL);
            if line.write_all(&status.as_raw().to_ne_bytes()).is_ok() && is_orderly {
                return;
            }
            break;
        }
        signals.wait(Some(TICK));
    }

    let start = Instant::now();
    if has_children() {
        tree.signal(&[Signal::TERM, Signal::CONT]);
    }
    while has_children() {
        if start.elapsed() >= grace {
            tree.signal(&[Signal::KILL]);
        }
        signals.wait(Some(TICK));
    }
}

/// Waits for those that have ended first.
fn has_children() -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Waits for every child that has ended, and answers the job's status if it is one of them.
fn reap(job: Pid) -> Option<WaitStatus> {
    let ended = std::iter::from_fn(|| process::wait(WaitOptions::NOHANG).ok()?);
    ended.filter(|&(pid, _)| pid == job).last().map(|(_, status)| status)
}

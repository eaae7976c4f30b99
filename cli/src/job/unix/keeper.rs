//! Ending the job of a wrapper that has been killed or stopped, where the lock depends on it.
//!
//! A file lock lasts as long as the job has its descriptor. A database's lasts only while somebody
//! talks to the server, and only the wrapper would notice its loss. So the job's parent is a keeper:
//! a helper that holds the connection open, carries out the wrapper's orders, and ends the job when
//! it stops hearing from the wrapper. If the keeper dies, the wrapper inherits the job and ends it.

use std::io::{self, ErrorKind::WouldBlock, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};

use super::signals::Signals;
use super::tree::Tree;
use super::{helper, spawn};
use crate::job::state::{Order, Reach, TICK};
use crate::job::{Ending, Job, Limits, StartError};

/// A kind, and up to two values.
type Message = [i32; 3];

// From the wrapper.
const HEARTBEAT: i32 = 0;
const SIGNAL_JOB: i32 = 1;
const SIGNAL_TREE: i32 = 2;
const TERMINATE: i32 = 3;
const KILL: i32 = 4;
// From the keeper.
const STARTED: i32 = 5;
const SETUP_FAILED: i32 = 6;
const PROGRAM_FAILED: i32 = 7;
const EXITED: i32 = 8;
const SIGNALLED: i32 = 9;
const TREE_IS_GONE: i32 = 10;

pub enum Report {
    JobEnded(Ending),
    TreeIsGone,
}

/// The wrapper's side. It must be dropped as soon as `pid` has been reaped.
pub struct Keeper {
    pub pid: Pid,
    line: UnixStream,
}

impl Keeper {
    /// Starts a keeper, which no signal but KILL ends. It starts `job`, and after `silence` from us
    /// it calls `end_job`.
    pub fn start(
        job: Job,
        descriptors: Vec<OwnedFd>,
        signals: &Signals,
        silence: Duration,
        end_job: fn(Tree, Signals, Limits),
    ) -> io::Result<Self> {
        let (line, keepers_end) = UnixStream::pair()?;
        line.set_read_timeout(Some(TICK))?;
        keepers_end.set_nonblocking(true)?;
        let pid = helper::fork(c"job-keeper", move || {
            let limits = job.limits;
            if let Some(mut tree) = start_job(job, &descriptors, signals, &keepers_end) {
                serve(&mut tree, signals, &keepers_end, silence);
                // The signals that we were sent meanwhile were the wrapper's to relay.
                signals.take();
                end_job(tree, signals.clone(), limits);
            }
            0
        })?;
        Ok(Self { pid, line })
    }

    /// Answers the job's pid. A keeper that dies without telling it may have started the job even so.
    pub fn wait_for_start(&self) -> Result<Option<Pid>, StartError> {
        let first = loop {
            match read(&self.line) {
                Err(silent) if silent.kind() == WouldBlock => self.resume(),
                first => break first,
            }
        };
        let _ = self.line.set_nonblocking(true);
        match first {
            Ok([STARTED, pid, _]) => Ok(Pid::from_raw(pid)),
            Ok([SETUP_FAILED, errno, _]) => Err(io::Error::from_raw_os_error(errno).into()),
            Ok([_, errno, _]) => Err(StartError::Program(io::Error::from_raw_os_error(errno))),
            Err(_) => Ok(None),
        }
    }

    pub fn line(&self) -> BorrowedFd<'_> {
        self.line.as_fd()
    }

    /// Tells it that we are still watching the lock.
    pub fn send_heartbeat(&self) {
        self.resume();
        write(&self.line, [HEARTBEAT, 0, 0]);
    }

    /// A stopped keeper would carry out no order.
    fn resume(&self) {
        let _ = process::kill_process(self.pid, Signal::CONT);
    }

    pub fn send(&self, order: Order) {
        let message = match order {
            Order::SignalJob(signal, reach) => [SIGNAL_JOB, signal, reach as i32],
            Order::SignalTree(signal, reach) => [SIGNAL_TREE, signal, reach as i32],
            Order::Terminate(reach) => [TERMINATE, 0, reach as i32],
            Order::Kill => [KILL, 0, 0],
        };
        write(&self.line, message);
    }

    pub fn receive(&self) -> Option<Report> {
        Some(match read(&self.line).ok()? {
            [EXITED, code, _] => Report::JobEnded(Ending::Exited(code)),
            [SIGNALLED, signal, _] => Report::JobEnded(Ending::Signalled(signal)),
            _ => Report::TreeIsGone,
        })
    }

    pub fn dismiss(self) {
        let _ = process::kill_process(self.pid, Signal::KILL);
        let _ = process::waitpid(Some(self.pid), WaitOptions::empty());
    }
}

/// Tells the wrapper how that went.
fn start_job(
    job: Job,
    descriptors: &[OwnedFd],
    signals: &Signals,
    line: &UnixStream,
) -> Option<Tree> {
    let mut tree = Tree::new();
    // If the wrapper and the keeper are killed together, this is all that can tell the job.
    let spawned = spawn::spawn(job, descriptors, signals, Some(Signal::TERM));
    let report_failure = |error: &StartError| match error {
        StartError::Setup(cause) => write(line, [SETUP_FAILED, errno(cause), 0]),
        StartError::Program(cause) => write(line, [PROGRAM_FAILED, errno(cause), 0]),
    };
    let pid = spawned.inspect_err(report_failure).ok()?;
    // The job stays in the wrapper's group. We leave it, to outlast a KILL or a Ctrl-Z sent there.
    let _ = process::setsid();
    tree.set_job(pid);
    let mut kept = vec![0, 1, 2, line.as_raw_fd()];
    kept.extend(descriptors.iter().map(AsRawFd::as_raw_fd));
    helper::close_all_but(&kept);
    write(line, [STARTED, pid.as_raw_pid(), 0]);
    Some(tree)
}

/// Carries out orders and reports deaths, until the wrapper has died or been silent for too long.
fn serve(tree: &mut Tree, signals: &Signals, line: &UnixStream, silence: Duration) {
    let mut heard = Instant::now();
    loop {
        match read(line) {
            Ok(message) => {
                if let Some(order) = order_in(message) {
                    tree.send(order);
                }
                heard = Instant::now();
            }
            Err(nothing) if nothing.kind() == WouldBlock && heard.elapsed() < silence => {
                signals.sleep(silence.saturating_sub(heard.elapsed()), Some(line.as_fd()));
            }
            Err(_) => return,
        }
        match tree.reap().job {
            Some(Ending::Exited(code)) => write(line, [EXITED, code, 0]),
            Some(Ending::Signalled(signal)) => write(line, [SIGNALLED, signal, 0]),
            _ => {}
        }
        if tree.has_gone() {
            write(line, [TREE_IS_GONE, 0, 0]);
        }
    }
}

fn order_in([kind, signal, reach]: Message) -> Option<Order> {
    let reaches = [Reach::Wrapper, Reach::Group, Reach::Everyone];
    let reach = reaches.into_iter().find(|&known| known as i32 == reach)?;
    match kind {
        SIGNAL_JOB => Some(Order::SignalJob(signal, reach)),
        SIGNAL_TREE => Some(Order::SignalTree(signal, reach)),
        TERMINATE => Some(Order::Terminate(reach)),
        KILL => Some(Order::Kill),
        _ => None,
    }
}

fn errno(cause: &io::Error) -> i32 {
    cause.raw_os_error().unwrap_or(libc::EINVAL)
}

/// If the other side has gone, its reader finds that out.
fn write(mut line: &UnixStream, message: Message) {
    let _ = line.write_all(message.map(i32::to_ne_bytes).as_flattened());
}

fn read(mut line: &UnixStream) -> io::Result<Message> {
    let mut bytes = [[0; 4]; 3];
    line.read_exact(bytes.as_flattened_mut())?;
    Ok(bytes.map(i32::from_ne_bytes))
}

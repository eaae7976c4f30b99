//! The job is our child, in our own process group: so a terminal, a pipeline and a supervisor's
//! `kill -9 -PGID` all treat it just as they would without us.

mod keeper;
mod signals;
mod spawn;
mod tree;
mod witness;

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use joblock::Lock;
use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::process::{self, Pid, Signal, WaitOptions};

use self::keeper::Keeper;
use self::signals::Signals;
pub use self::signals::{die_as_the_job_did, survive_failed_writes};
use self::tree::Tree;
use self::witness::Witness;
use super::{Ending, UNLOCKED_GRACE};

/// Shell scripts use the low descriptors as they please: `exec 3>log` would close the lock.
const FIRST_INHERITED_DESCRIPTOR: i32 = 60;
/// How often a lock that can be lost, or a tree that is being ended, is looked at.
const TICK: Duration = Duration::from_millis(50);
/// A job that is over sooner than this is not worth the cost of a witness.
const WITNESS_DELAY: Duration = Duration::from_millis(5);

pub fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Runs `command` until it exits, reaches `time_limit` or loses `lock`.
pub fn run(
    mut command: Command,
    lock: &Lock,
    time_limit: Option<Duration>,
    grace: Duration,
) -> io::Result<Ending> {
    let watched = lock.can_be_lost();
    let tree = Tree::before_the_job();
    if watched || time_limit.is_some() {
        Tree::adopt_orphans();
    }
    let signals = Signals::catch();
    let inherited: Arc<[OwnedFd]> = lock.descriptors()?.into_iter().map(out_of_the_way).collect();
    let mut launch = || {
        let (inherited, restore_signals) = (inherited.clone(), signals.restorer());
        let prepare = move || {
            restore_signals();
            Ok(inherited
                .iter()
                .try_for_each(|descriptor| fcntl_setfd(descriptor, FdFlags::empty()))?)
        };
        // SAFETY: `prepare` is only `sigaction`, `pthread_sigmask` and `fcntl`, in that order.
        unsafe { spawn::spawn(&mut command, prepare) }
    };
    let (keeper, pid) = if watched {
        Keeper::start(&mut launch, &signals, grace).map(|(keeper, pid)| (Some(keeper), pid))?
    } else {
        (None, launch()?)
    };
    drop((command, inherited));

    let start = Instant::now();
    let mut job = Job {
        pid,
        keeper,
        unwatched: false,
        status: None,
        signals,
        witness: Witness::default(),
        interrupted: false,
        relayed: Vec::new(),
    };
    job.wait(Some(time_limit.unwrap_or(WITNESS_DELAY).min(WITNESS_DELAY)));
    let ending = loop {
        let time_left = time_limit.map(|limit| limit.saturating_sub(start.elapsed()));
        if job.unwatched {
            break Ending::Unwatched;
        } else if let Some(status) = job.status {
            // A shell that dies of a relayed signal leaves the real work running under it.
            if status.signal().is_some_and(|signal| job.relayed.contains(&signal)) {
                break job.ending(status);
            }
            return Ok(job.ending(status));
        } else if time_left == Some(Duration::ZERO) {
            break Ending::TimedOut;
        } else if watched && !lock.held() {
            break Ending::LockLost;
        }
        job.witness.summon();
        job.wait(time_left.into_iter().chain(watched.then_some(TICK)).min());
    };
    job.end(&tree, grace, || watched && !lock.held());
    Ok(ending)
}

fn out_of_the_way(descriptor: OwnedFd) -> OwnedFd {
    fcntl_dupfd_cloexec(&descriptor, FIRST_INHERITED_DESCRIPTOR).unwrap_or(descriptor)
}

struct Job {
    pid: Pid,
    /// The job's parent, when that is not us.
    keeper: Option<Keeper>,
    /// Whether the keeper has gone without seeing the job to its own end.
    unwatched: bool,
    status: Option<ExitStatus>,
    signals: Signals,
    witness: Witness,
    /// Whether Ctrl-C was typed.
    interrupted: bool,
    /// The signals that reached the job through us, and so missed its descendants.
    relayed: Vec<i32>,
}

impl Job {
    /// Sleeps until a child ends, a signal comes or `timeout` is over, and deals with what came.
    fn wait(&mut self, timeout: Option<Duration>) {
        self.keeper.iter().for_each(Keeper::reassure);
        let caught = self.signals.wait(timeout);
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            self.witness.note_exit_of(pid);
            let status = ExitStatus::from_raw(status.as_raw());
            if let Some(keeper) = self.keeper.take_if(|keeper| keeper.pid == pid) {
                let report = keeper.report();
                (self.status, self.unwatched) = (report.or(Some(status)), report.is_none());
            } else if pid == self.pid {
                self.status = Some(status);
            }
        }
        self.interrupted |=
            caught.iter().any(|caught| caught.from_terminal && caught.signal == Signal::INT);
        if caught.is_empty() || self.status.is_some() {
            return;
        }
        let sent_to_group = self.witness.testify();
        let in_our_group = process::getpgid(Some(self.pid)) == Ok(process::getpgrp());
        for caught in caught {
            let job_has_it = in_our_group && (caught.from_terminal || sent_to_group(caught.signal));
            if !job_has_it {
                Tree::adopt_orphans();
                self.relayed.push(caught.signal.as_raw());
                let _ = process::kill_process(self.pid, caught.signal);
            }
        }
    }

    /// Sends TERM to the job and all its descendants, and KILL to those that outlast `grace`.
    fn end(&mut self, tree: &Tree, mut grace: Duration, is_unlocked: impl Fn() -> bool) {
        self.witness.dismiss();
        self.keeper.iter().for_each(Keeper::keep_whole_tree);
        let start = Instant::now();
        // A stopped process would not act on its TERM.
        tree.signal(&[Signal::TERM, Signal::CONT]);
        loop {
            if self.unwatched || is_unlocked() {
                grace = grace.min(start.elapsed() + UNLOCKED_GRACE);
            }
            let grace_left = grace.saturating_sub(start.elapsed());
            let left = tree.signal(if grace_left.is_zero() { &[Signal::KILL] } else { &[] });
            if left == 0 && self.status.is_some() {
                return;
            }
            if grace_left.is_zero() && self.status.is_none() {
                let _ = process::kill_process(self.pid, Signal::KILL);
            }
            self.wait(Some(if grace_left.is_zero() { TICK } else { grace_left.min(TICK) }));
        }
    }

    fn ending(&self, status: ExitStatus) -> Ending {
        match status.signal() {
            Some(signal) => Ending::Signalled {
                signal,
                from_terminal: self.interrupted && signal == libc::SIGINT,
            },
            None => Ending::Exited(status.code().unwrap_or_default()),
        }
    }
}

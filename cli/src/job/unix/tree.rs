//! The job and its descendants, wherever they have gone: another group, another session, or orphaned.
//!
//! On Linux the job's orphans become our children. So while any descendant lives we have a child,
//! and the kernel can say that the tree has gone even where we cannot list it.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus};

use super::{helper, process_table};
use crate::job::Ending;
use crate::job::state::{Order, Reach};

/// No system allows a higher pid.
const HIGHEST_PID: i32 = if cfg!(target_os = "linux") { 1 << 22 } else { 99_999 };

pub struct Tree {
    /// Unset once it has been reaped, since its pid may then become another process's.
    job: Option<Pid>,
    /// The wrapper's process group. It is 0 if its leader is outside our pid namespace.
    group: i32,
    /// Processes that we had before the job, as `2> >(logger)` leaves.
    strangers: Vec<Pid>,
    termination: Option<Termination>,
    /// Whether anything has happened that could have been the tree's end.
    may_have_gone: bool,
}

struct Termination {
    reach: Reach,
    sent_to: HashSet<Pid>,
    /// With no process table we see only our children, so each orphan gets its TERM as we adopt it.
    follows_orphans: bool,
}

#[derive(Default)]
pub struct Reaped {
    pub job: Option<Ending>,
    pub others: Vec<(Pid, WaitStatus)>,
}

impl Tree {
    /// Call this before the job starts.
    pub fn new() -> Self {
        #[cfg(target_os = "linux")]
        let _ = process::set_child_subreaper(Some(process::getpid()));
        let mut tree = Self {
            job: None,
            group: group_of(0),
            strangers: Vec::new(),
            termination: None,
            may_have_gone: false,
        };
        if is_child(WaitId::All) {
            tree.strangers = tree.members();
        }
        tree
    }

    /// The end of an earlier try's tree must not reach the next.
    pub fn begin_anew(&mut self) {
        (self.termination, self.may_have_gone) = (None, false);
    }

    pub fn set_job(&mut self, pid: Pid) {
        self.job = Some(pid);
    }

    pub fn spare(&mut self, child: Pid) {
        self.strangers.push(child);
    }

    pub fn send(&mut self, order: Order) {
        match order {
            Order::SignalJob(signal, reach) => {
                if let Some(job) = self.job {
                    self.signal(job, signal, reach);
                }
            }
            Order::SignalTree(signal, reach) => {
                for member in self.members() {
                    self.signal(member, signal, reach);
                }
            }
            Order::Terminate(reach) => {
                let sent_to = self.termination.take().map(|earlier| earlier.sent_to);
                self.terminate(reach, sent_to.unwrap_or_default());
                self.may_have_gone = true;
            }
            Order::Kill => {
                for member in self.members() {
                    let _ = process::kill_process(member, Signal::KILL);
                }
            }
        }
    }

    fn terminate(&mut self, reach: Reach, mut sent_to: HashSet<Pid>) {
        let listed = self.listed_members();
        let follows_orphans = listed.is_none();
        for member in listed.unwrap_or_else(|| self.some_children()) {
            if sent_to.insert(member) {
                self.signal(member, libc::SIGTERM, reach);
                // A stopped process would not act on its TERM.
                let _ = process::kill_process(member, Signal::CONT);
            }
        }
        self.termination = Some(Termination { reach, sent_to, follows_orphans });
    }

    fn signal(&self, member: Pid, signal: i32, reach: Reach) {
        let has_it = match reach {
            Reach::Wrapper => false,
            Reach::Group => group_of(member.as_raw_pid()) == self.group,
            Reach::Everyone => true,
        };
        if let Some(signal) = Signal::from_named_raw(signal).filter(|_| !has_it) {
            let _ = process::kill_process(member, signal);
        }
    }

    /// Waits for every child that has ended.
    pub fn reap(&mut self) -> Reaped {
        let mut reaped = Reaped::default();
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            self.strangers.retain(|&stranger| stranger != pid);
            if self.job.take_if(|job| *job == pid).is_some() {
                reaped.job = Some(ending(ExitStatus::from_raw(status.as_raw())));
            } else {
                reaped.others.push((pid, status));
            }
            // The last descendant to die is always our child.
            self.may_have_gone = self.termination.is_some();
        }
        if self.may_have_gone
            && let Some(termination) = self.termination.take_if(|begun| begun.follows_orphans)
        {
            self.terminate(termination.reach, termination.sent_to);
        }
        reaped
    }

    /// Whether [`has_gone`](Self::has_gone) is worth asking before any sleep.
    pub fn may_have_gone(&self) -> bool {
        self.may_have_gone
    }

    /// Whether the tree, which is being ended, has gone since the last call.
    pub fn has_gone(&mut self) -> bool {
        if !std::mem::take(&mut self.may_have_gone) {
            false
        } else if self.strangers.is_empty() {
            !is_child(WaitId::All)
        } else if process_table::shows_other_users() {
            self.members().is_empty()
        } else {
            self.some_children().is_empty()
        }
    }

    fn members(&self) -> Vec<Pid> {
        self.listed_members().unwrap_or_else(|| self.some_children())
    }

    fn listed_members(&self) -> Option<Vec<Pid>> {
        if !is_child(WaitId::All) {
            return Some(Vec::new());
        }
        let mut table = process_table::read()?;
        table.retain(|process| !self.strangers.contains(&process.pid));
        let family = process_table::descendants(&[process::getpid()], &mut table);
        let mut members: Vec<_> = family.iter().map(|process| process.pid).collect();
        // With `hidepid`, the table lacks a job that is set-user-ID.
        members.extend(self.job.filter(|job| !members.contains(job)));
        Some(members)
    }

    /// At least one of our children, if we have any but strangers, found by asking the kernel about
    /// each pid. To ask about them all takes a second, so those given out since our own come first.
    fn some_children(&self) -> Vec<Pid> {
        let children_among = |first: i32, last: i32| -> Vec<_> {
            let pids = (first..=last).filter_map(Pid::from_raw);
            pids.filter(|pid| is_child(WaitId::Pid(*pid)) && !self.strangers.contains(pid))
                .collect()
        };
        let recent = children_among(process::getpid().as_raw_pid(), newest_pid());
        if recent.is_empty() { children_among(1, HIGHEST_PID) } else { recent }
    }
}

fn newest_pid() -> i32 {
    let Ok(child) = helper::fork(c"joblock", || 0) else { return HIGHEST_PID };
    let _ = process::waitpid(Some(child), WaitOptions::empty());
    child.as_raw_pid()
}

fn is_child(which: WaitId) -> bool {
    let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    process::waitid(which, only_look).is_ok()
}

/// Not rustix's `getpgid`, which cannot answer 0.
fn group_of(pid: i32) -> i32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::getpgid(pid) }
}

fn ending(status: ExitStatus) -> Ending {
    match status.signal() {
        Some(signal) => Ending::Signalled(signal),
        None => Ending::Exited(status.code().unwrap_or_default()),
    }
}

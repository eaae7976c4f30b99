//! The job's descendants, wherever they have gone: another group, another session, or orphaned.

use rustix::process::{self, Pid, Signal};

pub struct Tree {
    /// Children that we had before the job, as `2> >(logger)` leaves. They are not the job's.
    strangers: Vec<Pid>,
}

impl Tree {
    /// From now on the job's orphans become our children, not init's. Only Linux can do this.
    pub fn adopt_orphans() {
        #[cfg(target_os = "linux")]
        let _ = process::set_child_subreaper(Some(process::getpid()));
    }

    pub fn before_the_job() -> Self {
        let unreaped = process::WaitIdOptions::EXITED
            | process::WaitIdOptions::NOHANG
            | process::WaitIdOptions::NOWAIT;
        let childless = process::waitid(process::WaitId::All, unreaped).is_err();
        let mut tree = Self { strangers: Vec::new() };
        if !childless {
            tree.strangers = tree.members();
        }
        tree
    }

    /// Sends `signals` to every member, and answers how many there are that we may signal.
    pub fn signal(&self, signals: &[Signal]) -> usize {
        let mut members = self.members();
        members.retain(|&pid| process::test_kill_process(pid).is_ok());
        for &signal in signals {
            members.iter().for_each(|&pid| _ = process::kill_process(pid, signal));
        }
        members.len()
    }

    /// Parents come before their children, so that none is left to restart them.
    fn members(&self) -> Vec<Pid> {
        let mut others = processes();
        others.retain(|(pid, _)| !self.strangers.contains(pid));
        let mut family = vec![process::getpid()];
        let mut visited = 0;
        while let Some(&elder) = family.get(visited) {
            family.extend(
                others.extract_if(.., |&mut (_, parent)| parent == elder).map(|(pid, _)| pid),
            );
            visited += 1;
        }
        family.split_off(1)
    }
}

/// Every process, with its parent.
#[cfg(target_os = "linux")]
fn processes() -> Vec<(Pid, Pid)> {
    let with_parent = |entry: std::fs::DirEntry| {
        let pid = parse_pid(entry.file_name().to_str()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // "4242 (any name) S 1 ..."
        Some((
            pid,
            parse_pid(String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?)?,
        ))
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect()
}

#[cfg(not(target_os = "linux"))]
fn processes() -> Vec<(Pid, Pid)> {
    let listing =
        std::process::Command::new("/bin/ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
    let listing = listing.map(|listing| listing.stdout).unwrap_or_default();
    let with_parent = |line: &str| {
        let mut pids = line.split_whitespace().map(parse_pid);
        pids.next()?.zip(pids.next()?)
    };
    String::from_utf8_lossy(&listing).lines().filter_map(with_parent).collect()
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

//! Telling a signal that was sent to us from one that was sent to the job as well.
//!
//! `kill %1`, a hang-up, `timeout` and systemd signal the whole group. Relaying that would give the
//! job a second TERM, which many take as "stop at once", and nothing in a signal says who else got
//! it. So an idle process stands beside the job with its signals blocked, and Linux shows which are
//! pending on it. It is `cat`, not a copy of us, so that `pkill joblock` does not reach it; and it
//! reads a pipe from us, so that it ends when we do.

use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal};

#[derive(Default)]
pub struct Witness {
    process: Option<Child>,
    /// Where there can be none, every signal from a process is relayed.
    unavailable: bool,
}

impl Witness {
    /// Starts one if there is none. It inherits our blocked signals.
    pub fn summon(&mut self) {
        if cfg!(target_os = "linux") && self.process.is_none() && !self.unavailable {
            let mut cat = Command::new("/bin/cat");
            self.process =
                cat.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
            self.unavailable = self.process.is_none();
        }
    }

    /// Which signals it was sent. A pending signal cannot be cleared, so this uses it up.
    pub fn testify(&mut self) -> impl Fn(Signal) -> bool + use<> {
        let pending = self.process.as_ref().and_then(|process| {
            let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).ok()?;
            let set = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?;
            u128::from_str_radix(set.trim(), 16).ok()
        });
        self.dismiss();
        move |signal| pending.is_some_and(|set| set >> (signal.as_raw() - 1) & 1 == 1)
    }

    pub fn dismiss(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Once a child has been waited for, its pid may become another process's.
    pub fn note_exit_of(&mut self, child: Pid) {
        self.unavailable |=
            self.process.take_if(|process| Pid::from_child(process) == child).is_some();
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.dismiss();
    }
}

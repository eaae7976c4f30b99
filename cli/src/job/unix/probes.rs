//! Telling a signal that was sent to us from one that was sent to the job as well.
//!
//! `kill %1`, a hang-up and `timeout` signal the whole group. Relaying that would give the job a
//! second TERM, which many take as "stop at once", and nothing in a signal says who else got it. So
//! two idle helpers wait for a signal, one inside our process group and one outside. If only the
//! one inside got it, it was sent to the group. If both did, the sender may have picked them by
//! name, as `pkill -f joblock` does, and missed the job. In every doubt the signal is relayed.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

use super::helper;
use super::signals::{Caught, RELAYED, Sender, Signals};
use crate::job::state::{Arrival, Reach};

/// A job that is over sooner than this is not worth the cost of two processes.
const DELAY: Duration = Duration::from_millis(30);

pub struct Probes {
    /// When to start the next pair, unless there is one or none could be started.
    due: Option<Instant>,
    /// The probes end when this is closed, as it is by our death.
    line: Option<PipeWriter>,
    outside: Probe,
    inside: Probe,
}

#[derive(Clone, Copy, Default)]
enum Probe {
    #[default]
    Absent,
    Waiting(Pid),
    /// Its exit code has a bit for each signal that it got.
    Ended(Option<i32>),
}

impl Probes {
    pub fn new() -> Self {
        let due = Some(Instant::now() + DELAY);
        Self { due, line: None, outside: Probe::Absent, inside: Probe::Absent }
    }

    /// Answers how soon to call this again.
    pub fn start_when_due(&mut self, signals: &Signals) -> Duration {
        if self.due.take_if(|due| *due <= Instant::now()).is_some() {
            // Without them every signal is in doubt, which is safe.
            let _ = self.start(signals);
        }
        self.due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()))
    }

    fn start(&mut self, signals: &Signals) -> io::Result<()> {
        let (probes_end, line) = io::pipe()?;
        self.line = Some(line);
        let start = || helper::fork(c"signal-probe", || wait_for_a_signal(signals, &probes_end));
        let outside = start()?;
        self.outside = Probe::Waiting(outside);
        process::setpgid(Some(outside), Some(outside))?;
        self.inside = Probe::Waiting(start()?);
        Ok(())
    }

    pub fn note_exit(&mut self, child: Pid, status: WaitStatus) {
        for probe in [&mut self.outside, &mut self.inside] {
            if matches!(*probe, Probe::Waiting(pid) if pid == child) {
                *probe = Probe::Ended(status.exit_status());
            }
        }
    }

    /// Finds who else got the signals that we have just caught. A pair serves for one moment only,
    /// so that what it got earlier is never taken for a later signal.
    pub fn find_reach(&mut self, caught: &[Caught]) -> Vec<Arrival> {
        let has_ended = |probe| matches!(probe, Probe::Ended(_));
        if caught.is_empty() && !has_ended(self.outside) && !has_ended(self.inside) {
            return Vec::new();
        }
        let codes = self.end();
        self.due = Some(Instant::now() + DELAY);
        let [Some(outside), Some(inside)] = codes else {
            return caught.iter().map(in_doubt).collect();
        };
        let arrival = |caught: &Caught| {
            let got_it = |code| code & bit(caught.signal) != 0;
            match (got_it(inside), got_it(outside)) {
                (true, false) => sent_to_the_group(caught),
                (true, true) if is_systemd(caught.sender) => {
                    Arrival { reach: Reach::Everyone, ..in_doubt(caught) }
                }
                _ => in_doubt(caught),
            }
        };
        caught.iter().map(arrival).collect()
    }

    fn end(&mut self) -> [Option<i32>; 2] {
        self.line = None;
        // Both, before either is waited for: one that was stopped at birth still has the line open.
        for probe in [self.outside, self.inside] {
            if let Probe::Waiting(pid) = probe {
                let _ = process::kill_process(pid, Signal::CONT);
            }
        }
        [self.outside.end(), self.inside.end()]
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        self.end();
    }
}

impl Probe {
    /// Its exit code, once its line is closed.
    fn end(&mut self) -> Option<i32> {
        match std::mem::take(self) {
            Self::Absent => None,
            Self::Ended(code) => code,
            Self::Waiting(pid) => {
                process::waitpid(Some(pid), WaitOptions::empty()).ok()??.1.exit_status()
            }
        }
    }
}

/// A probe's life.
fn wait_for_a_signal(signals: &Signals, line: &PipeReader) -> i32 {
    helper::close_all_but(&[line.as_raw_fd()]);
    signals.sleep(Duration::MAX, Some(line.as_fd()));
    signals.take().iter().map(|caught| bit(caught.signal)).sum()
}

fn bit(signal: i32) -> i32 {
    RELAYED.iter().position(|&relayed| relayed == signal).map_or(0, |index| 1 << index)
}

/// What is known of a signal without the probes.
pub fn in_doubt(caught: &Caught) -> Arrival {
    let from_terminal = caught.sender == Sender::Terminal;
    let reach = if from_terminal { Reach::Group } else { Reach::Wrapper };
    Arrival { signal: caught.signal, reach, from_terminal, is_ignored: caught.is_ignored }
}

/// macOS names a sender even for Ctrl-C, so outside Linux an INT for the group is taken to be that.
fn sent_to_the_group(caught: &Caught) -> Arrival {
    let from_terminal = caught.sender == Sender::Terminal || !cfg!(target_os = "linux");
    Arrival { reach: Reach::Group, from_terminal, ..in_doubt(caught) }
}

/// systemd signals either a service's first process or all of them. It sets these variables.
fn is_systemd(sender: Sender) -> bool {
    let manager = std::env::var("MANAGERPID").map_or(Ok(1), |pid| pid.parse());
    std::env::var_os("INVOCATION_ID").is_some() && manager.map(Sender::Process) == Ok(sender)
}

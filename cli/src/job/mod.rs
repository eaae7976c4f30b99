//! The supervisor: it starts the job, and sees it to its end.
//!
//! [`supervise`] gathers news, [`State`] decides what to do, and the platform's [`Processes`] does it.

mod state;
#[cfg(unix)]
mod unix;
mod watch;
#[cfg(windows)]
mod windows;

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::process::Command;
use std::time::{Duration, Instant};

use joblock::Lock;

use self::state::{Action, State};
pub use self::state::{Ending, Limits};
#[cfg(unix)]
pub use self::unix::*;
pub use self::watch::Watch;
#[cfg(windows)]
pub use self::windows::*;

/// What to start.
pub struct Job<'a> {
    /// The program and its arguments.
    pub words: &'a [OsString],
    /// Variables to set, or with no value, to remove.
    pub environment: Vec<(&'static str, Option<OsString>)>,
    /// Its standard output and error, if they are not ours.
    pub streams: Option<[PipeWriter; 2]>,
    /// Whether it gets the lock's descriptors, and so keeps the lock if we are killed.
    #[cfg_attr(windows, allow(dead_code, reason = "there a lock cannot be inherited"))]
    pub inherits_lock: bool,
    /// For a keeper, which may have to end the job by itself.
    #[cfg_attr(windows, allow(dead_code, reason = "there is no keeper there"))]
    pub limits: Limits,
}

impl Job<'_> {
    fn prepare(&self, command: &mut Command) -> io::Result<()> {
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some([output, errors]) = &self.streams {
            command.stdout(output.try_clone()?).stderr(errors.try_clone()?);
        }
        Ok(())
    }
}

/// Why a job did not start.
pub enum StartError {
    /// We could not get ready, or the system has no room for another process.
    Setup(io::Error),
    /// The program is missing, or cannot be run.
    Program(io::Error),
}

impl From<io::Error> for StartError {
    fn from(cause: io::Error) -> Self {
        Self::Setup(cause)
    }
}

/// Returns when nothing needs the lock any more. The keeper, which has no lock to watch, ends a job
/// with this same loop.
pub fn supervise(processes: &mut Processes, mut watch: Option<Watch>, limits: Limits) -> Ending {
    let start = Instant::now();
    let tick = watch.as_ref().map_or(Duration::MAX, Watch::tick);
    let mut state = State::new(limits);
    loop {
        let mut news = processes.wait(state.time_to_next_step(start.elapsed()).min(tick));
        if let Some(watch) = &mut watch {
            let job_has_ended = state.job_has_ended() || news.job_ended.is_some();
            watch.add_news(&mut news, job_has_ended);
        }
        for action in state.step(start.elapsed(), news) {
            match action {
                Action::Send(order) => processes.send(order),
                Action::Checkpoint => {
                    if let Some(watch) = &watch {
                        watch.write(Lock::checkpoint);
                    }
                }
                Action::Finish(ending) => {
                    processes.finish();
                    return ending;
                }
            }
        }
    }
}

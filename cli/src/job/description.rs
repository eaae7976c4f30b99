//! What to start, and why it may not start.

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::process::Command;

use super::state::Limits;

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
    pub(super) fn prepare(&self, command: &mut Command) -> io::Result<()> {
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

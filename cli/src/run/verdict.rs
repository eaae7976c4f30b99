//! What a job's ending means: the exit code, the record's error, and what to say.

use std::io;

use joblock::host;

use crate::args::Run;
use crate::exit::OWN_ERROR;
use crate::job::{Ending, StartError};
use crate::usage;

const ENDED_BY_US: i32 = 124;
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;
const SIGINT: i32 = 2;

#[derive(Default)]
pub struct Verdict {
    pub exit_code: i32,
    /// Why the run failed.
    pub error: Option<String>,
    /// What the job could not have told the user itself.
    pub messages: Vec<String>,
}

impl Verdict {
    pub fn new(
        run: &Run,
        ending: &Result<Ending, StartError>,
        write_error: Option<&io::Error>,
    ) -> Self {
        let name = &run.name;
        let is_ok = |code: &i32| *code == 0 || run.ok_exit.contains(&code.cast_unsigned());
        let is_a_daemon = run.healthy_after.is_some();
        match ending {
            Ok(Ending::ExitedOnSignal { code, signal }) if is_ok(code) && !is_a_daemon => {
                Self::ours(0, format!("\"{name}\" was cut short by signal {signal}"))
            }
            Ok(Ending::Exited(code) | Ending::ExitedOnSignal { code, .. }) => match write_error {
                _ if !is_ok(code) => {
                    Self::jobs(*code, format!("exit code {}", code.cast_unsigned()))
                }
                // Under `> dump.sql` on a full disk, the job would have failed.
                Some(cause) => {
                    Self::ours(OWN_ERROR, format!("cannot write the job's output: {cause}"))
                }
                None => Self::default(),
            },
            Ok(Ending::Signalled(signal)) => Self::killed(*signal),
            Ok(Ending::Interrupted) => Self::killed(SIGINT),
            Ok(Ending::TimedOut) => {
                let limit = host::age(run.time_limit.unwrap_or_default());
                Self::ours(ENDED_BY_US, format!("\"{name}\" reached its time limit of {limit}"))
            }
            Ok(Ending::Stopped { by }) => {
                Self::ours(ENDED_BY_US, format!("\"{name}\" was stopped by {by}"))
            }
            Ok(Ending::LockLost) => {
                Self::ours(OWN_ERROR, format!("ended \"{name}\" because its lock was lost"))
            }
            Ok(Ending::Unwatched) => Self::ours(
                OWN_ERROR,
                format!("ended \"{name}\" because joblock was stopped or its keeper killed"),
            ),
            Err(StartError::Setup(cause)) => {
                Self::ours(OWN_ERROR, format!("cannot start \"{name}\": {cause}"))
            }
            Err(StartError::Program(cause)) => Self::cannot_run(run, cause),
        }
    }

    /// The release has found that the lock was lost.
    pub fn lose(&mut self, lost: &joblock::Error) {
        (self.exit_code, self.error) = (OWN_ERROR, Some(lost.to_string()));
        self.messages.push(lost.to_string());
    }

    fn jobs(exit_code: i32, error: String) -> Self {
        Self { exit_code, error: Some(error), messages: Vec::new() }
    }

    fn ours(exit_code: i32, error: String) -> Self {
        Self { exit_code, messages: vec![error.clone()], error: Some(error) }
    }

    fn killed(signal: i32) -> Self {
        Self::jobs(128 + signal, format!("killed by signal {signal}"))
    }

    fn cannot_run(run: &Run, cause: &io::Error) -> Self {
        let is_missing = cause.kind() == io::ErrorKind::NotFound;
        let code = run.cannot_run_code.unwrap_or(if is_missing { NOT_FOUND } else { CANNOT_RUN });
        let mut verdict =
            Self::ours(code, format!("cannot run {}: {cause}", run.command[0].display()));
        if is_missing {
            verdict.messages.extend(usage::shell_line_tip(&run.command));
        }
        verdict
    }
}

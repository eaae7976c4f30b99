//! `joblock run`.

use std::io::{self, IsTerminal};

use joblock::host::{self, Outcome};
use joblock::{Alert, Attempt, Lock, Status};

use crate::args::Run;
use crate::job::{self, Ending};
use crate::{Exit, OWN_ERROR, say};

const TIME_LIMIT_REACHED: i32 = 124;
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

pub fn run(run: &Run) -> Exit {
    let options = run.limits.add_to(run.place.options());
    let options = options.wait(run.wait.unwrap_or_default()).fail_open(run.fail_open);
    let lock = match Lock::acquire(&run.name, &options)? {
        Attempt::Won(lock) => lock,
        Attempt::Busy(holder) => {
            if is_worth_telling(run, &holder) {
                say(holder.busy_message());
            }
            return Ok(run.busy_exit_code.into());
        }
    };

    let mut command = job::command(&run.command);
    match lock.run_number() {
        Some(number) => command.env("JOBLOCK_RUN", number.to_string()),
        None => command.env_remove("JOBLOCK_RUN"),
    };
    let ending = job::run(command, &lock, run.time_limit, run.kill_after);

    let code = record(run, &lock, &ending);
    lock.release()?;
    #[cfg(unix)]
    if let Ok(Ending::Signalled { signal, from_terminal: true }) = ending {
        job::die_as_the_job_did(signal);
    }
    Ok(code)
}

/// Cron mails whatever a job prints, and with `--stalled-after` an overlap is expected until then.
/// A holder of unknown age can never be called stalled, so it is not passed over in silence.
fn is_worth_telling(run: &Run, holder: &Status) -> bool {
    let young = holder.started.is_some() && !holder.alerts.contains(&Alert::Stalled);
    let expected = run.limits.stalled_after.is_some() && young && !io::stderr().is_terminal();
    !run.quiet && !expected
}

/// Tells the lock how the job ended, and answers the code to exit with.
fn record(run: &Run, lock: &Lock, ending: &io::Result<Ending>) -> i32 {
    let complain = |message: String, code| {
        say(&message);
        lock.fail(message);
        code
    };
    let code = match ending {
        Ok(Ending::Exited(code)) => *code,
        #[cfg(unix)]
        Ok(Ending::Signalled { signal, .. }) => {
            lock.fail(format_args!("killed by signal {signal}"));
            128 + signal
        }
        Ok(Ending::TimedOut) => {
            let limit = host::age(run.time_limit.unwrap_or_default());
            complain(
                format!("\"{}\" reached its time limit of {limit}", run.name),
                TIME_LIMIT_REACHED,
            )
        }
        Ok(Ending::LockLost) => {
            complain(format!("ended \"{}\" because its lock was lost", run.name), OWN_ERROR)
        }
        #[cfg(unix)]
        Ok(Ending::Unwatched) => complain(
            format!("ended \"{}\" because joblock was stopped or its keeper killed", run.name),
            OWN_ERROR,
        ),
        Err(cause) => {
            let code = if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
            complain(format!("cannot run {}: {cause}", run.command[0].display()), code);
            if code == NOT_FOUND
                && let Some(tip) = crate::usage::shell_line_tip(&run.command)
            {
                say(tip);
            }
            code
        }
    };
    lock.report(&Outcome::Exit(code.cast_unsigned().into()));
    code
}

//! `joblock run`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use joblock::host::{self, Outcome};
use joblock::{Alert, Attempt, Lock, Status};

use crate::args::Run;
use crate::job::{self, Ending, Job, Limits, Processes, StartError};
use crate::output::messages;
use crate::{Exit, OWN_ERROR, say};

const TIME_LIMIT_REACHED: i32 = 124;
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

/// How long the job's start waits for a warning to be printed ahead of its output.
const WARNING_TIME: Duration = Duration::from_millis(100);

pub fn run(run: &Run) -> Exit {
    prepare();
    let options = run.limits.add_to(run.place.options());
    let options = options.wait(run.wait.unwrap_or_default()).fail_open(run.fail_open);
    match Lock::acquire(&run.name, &options)? {
        Attempt::Won(lock) => run_locked(run, lock),
        Attempt::Busy(holder) => {
            if is_worth_telling(run, &holder) {
                say(holder.busy_message());
            }
            Ok(run.busy_exit_code.into())
        }
    }
}

/// Call this before trying for a lock.
pub fn prepare() {
    messages::never_block();
    #[cfg(unix)]
    job::stay_killable();
}

/// Runs the job, records its ending and releases `lock`.
pub fn run_locked(run: &Run, lock: Lock) -> Exit {
    let mut processes = Processes::new();
    messages::wait(WARNING_TIME);
    let limits = Limits {
        time_limit: run.time_limit,
        healthy_after: None,
        kill_after: run.kill_after,
        unlocked_kill_after: Duration::from_secs(3),
    };
    let job = Job {
        words: &run.command,
        environment: vec![("JOBLOCK_RUN", lock.run_number().map(|run| run.to_string().into()))],
        streams: None,
        inherits_lock: !run.close_lock,
        limits,
    };
    let started = processes.start(job, &lock);
    let ending = started.map(|_| job::supervise(&mut processes, Some(&lock), limits));

    let code = record(run, &lock, &ending);
    lock.release()?;
    drop(processes);
    #[cfg(unix)]
    if let Ok(Ending::Interrupted) = ending {
        messages::finish();
        job::die_of_ctrl_c();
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
fn record(run: &Run, lock: &Lock, ending: &Result<Ending, StartError>) -> i32 {
    let complain = |message: String, code| {
        say(&message);
        lock.fail(message);
        code
    };
    let killed = |signal| {
        lock.fail(format_args!("killed by signal {signal}"));
        128 + signal
    };
    let code = match ending {
        Ok(Ending::Exited(code)) => *code,
        Ok(Ending::Signalled(signal)) => killed(*signal),
        Ok(Ending::Interrupted) => killed(2),
        Ok(Ending::TimedOut) => {
            let limit = host::age(run.time_limit.unwrap_or_default());
            complain(
                format!("\"{}\" reached its time limit of {limit}", run.name),
                TIME_LIMIT_REACHED,
            )
        }
        Ok(Ending::Stopped { by }) => complain(format!("stopped by {by}"), TIME_LIMIT_REACHED),
        Ok(Ending::LockLost) => {
            complain(format!("ended \"{}\" because its lock was lost", run.name), OWN_ERROR)
        }
        Ok(Ending::Unwatched) => complain(
            format!("ended \"{}\" because joblock was stopped or its keeper killed", run.name),
            OWN_ERROR,
        ),
        Err(StartError::Setup(cause)) => {
            complain(format!("cannot start \"{}\": {cause}", run.name), OWN_ERROR)
        }
        Err(StartError::Program(cause)) => {
            let code = if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
            complain(format!("cannot run {}: {cause}", run.command[0].display()), code);
            if code == NOT_FOUND
                && let Some(tip) = crate::usage::shell_line_tip(&run.command)
            {
                say(tip);
            }
            run.cannot_run_code.unwrap_or(code)
        }
    };
    lock.report(&Outcome::Exit(code.cast_unsigned().into()));
    code
}

//! `joblock run`.

mod verdict;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use joblock::host::{self, Outcome};
use joblock::{Alert, Attempt, Lock, Status};

use self::verdict::Verdict;
use crate::args::Run;
use crate::job::{self, Ending, Job, Limits, Processes, StartError};
use crate::output::{Capture, Kept, messages};
use crate::{Exit, OWN_ERROR, say};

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

/// Cron mails whatever a job prints, and with `--stalled-after` an overlap is expected until then.
/// A holder of unknown age can never be called stalled, so it is not passed over in silence.
fn is_worth_telling(run: &Run, holder: &Status) -> bool {
    let young = holder.started.is_some() && !holder.alerts.contains(&Alert::Stalled);
    let expected = run.limits.stalled_after.is_some() && young && !io::stderr().is_terminal();
    !run.quiet && !expected
}

/// Runs the job, records its ending and releases `lock`. Whatever can be slow comes after that.
pub fn run_locked(run: &Run, lock: Lock) -> Exit {
    let start = Instant::now();
    let mut processes = Processes::new();
    let mut capture = None;
    let ending = run_job(run, &lock, &mut processes, &mut capture);

    let kept = capture.as_mut().map(Capture::stop).unwrap_or_default();
    let mut verdict = Verdict::new(run, &ending, kept.write_error.as_ref());
    record(&lock, &verdict, &kept);
    if let Err(lost) = lock.release() {
        verdict.lose(&lost);
    }
    drop(processes);

    let mut is_written = true;
    if let Some(capture) = &capture {
        capture.settle(verdict.error.is_some());
        is_written = capture.flush(Duration::ZERO);
    }
    for message in &verdict.messages {
        say(message);
    }

    if let Some(capture) = capture {
        // The job would have waited for a slow reader, for as long as it was allowed to run.
        if !is_written && matches!(ending, Ok(Ending::Exited(_))) {
            capture.flush(run.time_limit.unwrap_or(Duration::MAX).saturating_sub(start.elapsed()));
        }
        if let Err(cause) = capture.finish()
            && verdict.exit_code == 0
        {
            say(format_args!("cannot write the job's output: {cause}"));
            return Ok(OWN_ERROR);
        }
    }
    #[cfg(unix)]
    if let Ok(Ending::Interrupted) = ending {
        messages::finish();
        job::die_of_ctrl_c();
    }
    Ok(verdict.exit_code)
}

fn run_job(
    run: &Run,
    lock: &Lock,
    processes: &mut Processes,
    capture: &mut Option<Capture>,
) -> Result<Ending, StartError> {
    let limits = Limits {
        time_limit: run.time_limit,
        healthy_after: None,
        kill_after: run.kill_after,
        unlocked_kill_after: Duration::from_secs(3),
    };
    let mut job = Job {
        words: &run.command,
        environment: vec![("JOBLOCK_RUN", lock.run_number().map(|run| run.to_string().into()))],
        streams: None,
        inherits_lock: !run.close_lock,
        limits,
    };
    if run.keep_output || run.quiet_success {
        let (started, streams) = Capture::start(run.quiet_success, processes)?;
        (*capture, job.streams) = (Some(started), Some(streams));
    }
    messages::wait(WARNING_TIME);
    processes.start(job, lock)?;
    Ok(job::supervise(processes, Some(lock), limits))
}

fn record(lock: &Lock, verdict: &Verdict, kept: &Kept) {
    let _ = (&kept.tail, host::age);
    if let Some(error) = &verdict.error {
        match &kept.last_error_line {
            Some(line) => lock.fail(format_args!("{error}: {line}")),
            None => lock.fail(error),
        }
    }
    lock.report(&Outcome::Exit(verdict.exit_code.cast_unsigned().into()));
}

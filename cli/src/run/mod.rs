//! `joblock run`.

mod verdict;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::{Duration, Instant};

use joblock::host::Outcome;
use joblock::{Alert, Attempt, Lock, Refusal, Status};

use self::verdict::Verdict;
use crate::args::Run;
use crate::job::{self, Ending, Job, Limits, Processes, StartError, Watch};
use crate::notify::{Ended, Notifier};
use crate::output::{Capture, Kept, messages};
use crate::{Exit, OWN_ERROR, say};

/// How long the job's start waits for a warning to be printed ahead of its output.
const WARNING_TIME: Duration = Duration::from_millis(100);

pub fn run(run: &Run) -> Exit {
    prepare();
    let options = run.options()?;
    let mut notifier = Notifier::new(&run.notify, &run.name, &options);
    notifier.report_crash();
    match Lock::acquire(&run.name, &options)? {
        Attempt::Won(lock) => {
            if run.wait.is_some() {
                notifier.report_crash_after_wait(lock.slot());
            }
            run_locked(run, lock, notifier)
        }
        Attempt::Busy(holder) => {
            if is_worth_telling(run, &holder) {
                say(holder.busy_message());
            }
            notifier.refused(&holder);
            Ok(run.busy_exit_code.unwrap_or(0).into())
        }
    }
}

/// Call this before trying for a lock.
pub fn prepare() {
    messages::never_block();
    #[cfg(unix)]
    job::stay_killable();
}

/// Cron mails whatever is printed, so an expected refusal is told only on a terminal. With
/// `--stalled-after` an overlap is expected until then, unless the holder's age is unknown.
fn is_worth_telling(run: &Run, holder: &Status) -> bool {
    let is_young = holder.started.is_some() && !holder.alerts.contains(&Alert::Stalled);
    let is_expected = match holder.refusal() {
        Some(Refusal::TooSoon | Refusal::Paused) => true,
        _ => run.limits.stalled_after.is_some() && is_young,
    };
    !run.quiet && (!is_expected || io::stderr().is_terminal())
}

/// Runs the job, records its ending and releases `lock`. Whatever can be slow comes after that.
pub fn run_locked(run: &Run, lock: Lock, mut notifier: Notifier) -> Exit {
    let (start, lock) = (Instant::now(), Arc::new(lock));
    let mut processes = Processes::new();
    let mut capture = None;
    let ending = run_job(run, &lock, &mut processes, &mut capture, &mut notifier);

    let kept = capture.as_mut().map(Capture::stop).unwrap_or_default();
    let mut verdict = Verdict::new(run, &ending, kept.write_error.as_ref());
    record(&lock, &mut verdict, &kept);
    if let Err(lost) = lock.finish() {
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
    notifier.finished(&Ended {
        exit_code: verdict.exit_code,
        error: verdict.error.take(),
        status: lock.ended_status(),
        output: &kept.tail,
    });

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
    lock: &Arc<Lock>,
    processes: &mut Processes,
    capture: &mut Option<Capture>,
    notifier: &mut Notifier,
) -> Result<Ending, StartError> {
    let limits = Limits {
        time_limit: run.time_limit,
        healthy_after: run.healthy_after,
        kill_after: run.kill_after,
        unlocked_kill_after: lock
            .timing()
            .map_or(Duration::MAX, |timing| timing.failover_after / 10),
    };
    let mut job = Job {
        words: &run.command,
        environment: lock.job_environment(),
        streams: None,
        inherits_lock: !run.close_lock,
        limits,
    };
    if run.keep_output || run.quiet_success {
        let (started, streams) = Capture::start(run.quiet_success, processes)?;
        (*capture, job.streams) = (Some(started), Some(streams));
    }
    messages::wait(WARNING_TIME);
    let pid = processes.start(job, lock)?;
    notifier.started();
    let watch = Watch::new(lock, run.lend);
    if let Some(pid) = pid {
        watch.write(move |lock| lock.set_job_pid(pid));
    }
    Ok(job::supervise(processes, Some(watch), limits))
}

/// Tells the lock how the run ended. A borrower's failure becomes the verdict's.
fn record(lock: &Lock, verdict: &mut Verdict, kept: &Kept) {
    lock.keep_output(&kept.tail);
    if let Some(error) = &verdict.error {
        lock.fail(error);
    }
    lock.report(&Outcome::Exit(verdict.exit_code.cast_unsigned().into()));
    verdict.error = lock.failure().map(|(error, _)| error);
    if let (Some(error), Some(line)) = (&mut verdict.error, &kept.last_error_line)
        && !error.ends_with(line)
    {
        *error = format!("{error}: {line}");
        lock.fail(error);
    }
}

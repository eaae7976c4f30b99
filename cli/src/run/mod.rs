//! `joblock run`.

mod environment;
mod tries;
mod verdict;

use std::error::Error;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::{Duration, Instant};

use joblock::host::{self, Outcome, WrappedJob};
use joblock::{Alert, Attempt, Lock, Refusal, Status};

use self::tries::Tries;
use self::verdict::Verdict;
use crate::args::Run;
use crate::exit::{Exit, OWN_ERROR};
use crate::job::{Ending, Loan, Processes};
use crate::notify::{Ended, Notifier};
use crate::output::messages::say;
use crate::output::{Capture, Kept, messages};

pub fn run(run: &Run) -> Exit {
    prepare();
    let job = WrappedJob::new(&run.name, &run.options());
    let mut notifier = Notifier::new(run, job.as_ref().ok());
    let acquired = job
        .map_err(Box::<dyn Error>::from)
        .and_then(|job| Ok((acquire(run, &job, &mut notifier)?, job)));
    let ((attempt, loan), job) = match acquired {
        Ok(acquired) => acquired,
        Err(error) => {
            say(&error);
            notifier.could_not_start(&error.to_string());
            return Ok(OWN_ERROR);
        }
    };
    match attempt {
        Attempt::Won(lock) => {
            if run.wait.is_some() {
                notifier.after_a_wait();
            }
            run_locked(run, &job, lock, loan, notifier)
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

/// Asks for the lock, and readies the loan of it.
fn acquire(
    run: &Run,
    job: &WrappedJob,
    notifier: &mut Notifier,
) -> Result<(Attempt<Lock>, Option<Loan>), Box<dyn Error>> {
    environment::check_nesting(job)?;
    let loan = run.lend.then(Loan::new).transpose();
    let loan = loan.map_err(|cause| format!("--lend needs a temporary directory: {cause}"));
    let loan = loan.inspect_err(|error| job.record_own_error(error))?;
    let mut request = job.request()?;
    if run.busy_exit_code.is_some() {
        request.expect_busy();
    }
    if run.healthy_after.is_some() {
        request.as_daemon();
    }
    notifier.before_the_lock();
    match request.run()? {
        // A script that wraps itself would go on doing so for ever.
        Attempt::Won(lock) if environment::is_under_an_unlocked_wrapper(job) && !lock.held() => {
            let name = &run.name;
            Err(format!("not running \"{name}\": its own wrapper is already running unlocked")
                .into())
        }
        attempt => Ok((attempt, loan)),
    }
}

/// Call this before trying for a lock.
pub fn prepare() {
    messages::never_block();
    #[cfg(unix)]
    crate::job::stay_killable();
}

/// Cron mails whatever is printed, so an expected refusal is told only on a terminal. With
/// `--stalled-after` an overlap is expected until then, unless the holder's age is unknown.
fn is_worth_telling(run: &Run, holder: &Status) -> bool {
    let is_young = holder.started.is_some() && !holder.alerts.contains(&Alert::Stalled);
    let is_expected = match holder.refusal() {
        // A launcher that tries again would take this refusal for a success.
        Some(Refusal::TooSoon) => !holder.follows_failed_period(),
        Some(Refusal::Paused) => true,
        _ => run.limits.stalled_after.is_some() && is_young,
    };
    !run.quiet && (!is_expected || io::stderr().is_terminal())
}

/// Runs the job, records its ending and releases `lock`. Whatever can be slow comes after that.
pub fn run_locked(
    run: &Run,
    job: &WrappedJob,
    lock: Lock,
    mut loan: Option<Loan>,
    mut notifier: Notifier,
) -> Exit {
    let (start, lock) = (Instant::now(), Arc::new(lock));
    notifier.look_out_for_a_stall();
    let (mut processes, mut capture) = (Processes::new(), None);
    let tries = Tries {
        run,
        job,
        lock: &lock,
        loan: &mut loan,
        processes: &mut processes,
        capture: &mut capture,
        notifier: &mut notifier,
        start,
    };
    let (ending, kept) = tries.make();

    let write_error = capture.as_ref().and_then(Capture::take_write_error);
    let mut verdict = Verdict::new(run, &ending, write_error.as_ref());
    let mut summary = verdict.error.clone().unwrap_or_else(|| "failed".into());
    record(&lock, &mut verdict, &kept, loan.as_ref());
    let (status, released) = lock.finish_and_look();
    if let Err(lost) = &released {
        verdict.lose(lost);
        summary = lost.to_string();
    }
    drop((loan, processes));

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
        summary: &summary,
        status,
        lost_run: lock.run_number().filter(|_| released.is_err()),
        output: &kept.tail,
    });

    if let Some(capture) = capture {
        // A job that failed would have waited for a slow reader too, for as long as it could run.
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
        crate::job::die_of_ctrl_c();
    }
    Ok(verdict.exit_code)
}

/// Tells the lock how the run ended. A borrower's failure becomes the verdict's.
fn record(lock: &Lock, verdict: &mut Verdict, kept: &Kept, loan: Option<&Loan>) {
    let mut exit_code = i64::from(verdict.exit_code.cast_unsigned());
    lock.keep_output(&kept.tail);
    if let Some(borrowers) = loan.and_then(Loan::failure) {
        // It says more than the exit code of the job that it was part of.
        if verdict.error.as_ref().is_none_or(|own| *own == format!("exit code {exit_code}")) {
            verdict.error = Some(borrowers.error);
        }
        if exit_code == 0 {
            exit_code = borrowers.exit_code.unwrap_or(0);
        }
        if kept.tail.is_empty() {
            lock.keep_output(&borrowers.output);
        }
    }
    let Some(error) = &mut verdict.error else { return };
    if let Some(line) = kept.last_error_line.as_ref().filter(|line| !error.ends_with(*line)) {
        *error = format!("{error}: {line}");
    }
    *error = host::mask_passwords(error);
    lock.fail(error);
    lock.report(&Outcome::Exit(exit_code));
}

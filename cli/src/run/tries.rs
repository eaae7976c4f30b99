//! Starting the job, and with `--retries` starting it again, all within one run.

use std::io::{self, IsTerminal, PipeWriter};
use std::sync::Arc;
use std::time::{Duration, Instant};

use joblock::Lock;
use joblock::host::{WrappedJob, age};

use super::environment;
use super::verdict::Verdict;
use crate::args::Run;
use crate::job::{self, Ending, Job, Limits, Loan, Processes, StartError, Watch};
use crate::notify::Notifier;
use crate::output::messages::say;
use crate::output::{Capture, Kept, messages};

/// How long the job's start waits for a warning to be printed ahead of its output.
const WARNING_TIME: Duration = Duration::from_millis(100);
/// How long a job whose directory store has gone is given between TERM and KILL.
const STORELESS_TIME: Duration = Duration::from_secs(1);
/// How often a wait for the output's reader looks for a signal, a stop or the time limit.
const READER_TICK: Duration = Duration::from_millis(100);

/// What all the tries of a run share.
pub struct Tries<'a> {
    pub run: &'a Run,
    pub job: &'a WrappedJob,
    pub lock: &'a Arc<Lock>,
    pub loan: &'a mut Option<Loan>,
    pub processes: &'a mut Processes,
    pub capture: &'a mut Option<Capture>,
    pub notifier: &'a mut Notifier,
    pub start: Instant,
}

impl Tries<'_> {
    /// Answers how the run ended, and what is kept of its output.
    pub fn make(mut self) -> (Result<Ending, StartError>, Kept) {
        let mut ending = self.try_until_done();
        let kept = self.capture.as_mut().map(Capture::stop).unwrap_or_default();
        let is_a_success = Verdict::new(self.run, &ending, None).error.is_none();
        if is_a_success && let Err(cause) = self.wait_for_the_reader(&kept) {
            ending = Ok(cause);
        }
        (ending, kept)
    }

    /// Without our pipe in between, the job itself would still be waiting to write. So its run is
    /// not complete until the last of its output has been taken.
    fn wait_for_the_reader(&mut self, kept: &Kept) -> Result<(), Ending> {
        if self.is_output_written() {
            return Ok(());
        }
        self.lock.save_output(&kept.tail);
        while !self.is_output_written() {
            if self.time_left() == Some(Duration::ZERO) {
                return Err(Ending::TimedOut);
            }
            self.rest(Duration::ZERO)?;
        }
        Ok(())
    }

    fn is_output_written(&self) -> bool {
        self.capture.as_ref().is_none_or(|capture| capture.is_written_within(READER_TICK))
    }

    fn rest(&mut self, delay: Duration) -> Result<(), Ending> {
        job::rest(self.processes, Watch::new(self.lock, None), delay)
    }

    /// Answers how the last try ended.
    fn try_until_done(&mut self) -> Result<Ending, StartError> {
        #[cfg(unix)]
        let first_position = crate::output::position_in_data_file();
        let (mut streams, mut retries) = (self.start_capture()?, 0);
        loop {
            let is_last = retries == self.run.retries;
            let its_streams = if is_last { streams.take() } else { copy_of(&streams)? };
            let ending = self.try_once(its_streams, retries == 0);
            if let Some(loan) = self.loan.as_mut().filter(|_| self.lock.held()) {
                loan.wait_for_return();
            }
            let ending = ending?;
            let failure = if is_last { None } else { self.failure_to_retry(&ending) };
            let Some(failure) = failure else { return Ok(ending) };
            #[cfg(unix)]
            if first_position.is_some_and(|first| self.has_written_data_since(first)) {
                say(
                    "not trying again: the failed try has written to the file that standard output \
                    goes to. Put the redirection inside -c, or use >> for a log",
                );
                return Ok(ending);
            }
            // Cron mails whatever is printed, and the run may yet succeed.
            if io::stderr().is_terminal() {
                say(format_args!("{failure}: trying again in {}", age(self.run.retry_delay)));
            }
            match self.rest(self.run.retry_delay) {
                Ok(()) => {}
                Err(Ending::Signalled(_)) => return Ok(ending),
                Err(cause) => return Ok(cause),
            }
            if let Some(loan) = self.loan {
                loan.reopen()?;
            }
            retries += 1;
        }
    }

    /// Answers the streams for the job, if its output is to be kept.
    fn start_capture(&mut self) -> io::Result<Option<[PipeWriter; 2]>> {
        let run = self.run;
        if !(run.keep_output || run.quiet_success || run.notify.ping_output) {
            return Ok(None);
        }
        let (capture, streams) = Capture::start(run.quiet_success, self.processes)?;
        *self.capture = Some(capture);
        Ok(Some(streams))
    }

    fn try_once(
        &mut self,
        streams: Option<[PipeWriter; 2]>,
        is_first: bool,
    ) -> Result<Ending, StartError> {
        let limits = Limits {
            time_limit: self.time_left(),
            healthy_after: self.run.healthy_after,
            kill_after: self.run.kill_after,
            unlocked_kill_after: self
                .lock
                .timing()
                .map_or(STORELESS_TIME, |it| it.failover_after / 10),
        };
        let job = Job {
            words: &self.run.command,
            environment: environment::variables(self.job, self.lock, self.loan.as_ref()),
            streams,
            inherits_lock: !self.run.close_lock,
            limits,
        };
        let mut watch = Watch::new(self.lock, self.loan.as_mut());
        if let Some(mut live) = self.capture.as_ref().map(Capture::live) {
            watch.save_output_from(move || live.due_for_saving());
        }
        messages::wait(WARNING_TIME);
        let pid = self.processes.start(job, self.lock)?;
        if is_first {
            self.notifier.started();
        }
        if let Some(pid) = pid {
            watch.write(move |lock| lock.set_job_pid(pid));
        }
        Ok(job::supervise(self.processes, Some(watch), limits))
    }

    /// Why the try failed, if it did so by itself and there is time for another.
    fn failure_to_retry(&self, ending: &Ending) -> Option<String> {
        let has_time = self.time_left().is_none_or(|left| left > self.run.retry_delay);
        if !has_time || !ending.is_the_jobs_own() {
            return None;
        }
        let borrowers = || Some(self.loan.as_ref()?.failure()?.error);
        Verdict::new(self.run, &Ok(ending.clone()), None).error.or_else(borrowers)
    }

    /// A dump with half of a failed try at its start is broken, however the next try ends.
    #[cfg(unix)]
    fn has_written_data_since(&self, position: u64) -> bool {
        match self.capture.as_ref() {
            Some(capture) => capture.has_had_output(),
            None => crate::output::position_in_data_file() != Some(position),
        }
    }

    fn time_left(&self) -> Option<Duration> {
        self.run.time_limit.map(|limit| limit.saturating_sub(self.start.elapsed()))
    }
}

fn copy_of(streams: &Option<[PipeWriter; 2]>) -> io::Result<Option<[PipeWriter; 2]>> {
    let Some([output, errors]) = streams else { return Ok(None) };
    Ok(Some([output.try_clone()?, errors.try_clone()?]))
}

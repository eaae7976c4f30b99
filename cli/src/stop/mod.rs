//! `joblock stop`.
//!
//! Every run is left a request. A wrapper then ends its job itself, wherever it runs, and so may work
//! that calls `stop_requested`. Any other holder is sent signals, but only if the kernel shows that
//! it has the lock: a recorded pid may be a stranger's now.

#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(unix, path = "unix.rs")]
mod holders;

use std::time::{Duration, Instant};

use joblock::{Options, State, Status, host};

use self::holders::Holders;
use crate::args::Stop;
use crate::exit::{Exit, OWN_ERROR};
use crate::output::messages::say;

const TICK: Duration = Duration::from_millis(50);
const KILL_AFTER: Duration = Duration::from_secs(10);
/// How long a wrapper may not look like one, as it starts and as it ends.
const SETTLING_TIME: Duration = Duration::from_secs(2);
/// How long after KILL was due we give up.
const PATIENCE: Duration = Duration::from_secs(60);

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

pub fn stop(stop: &Stop) -> Exit {
    let (name, options) = (&stop.name, stop.place.options());
    let survey = host::survey_every_slot(name, &options)?;
    let mut runs = Vec::new();
    for status in survey.jobs {
        let status = status?;
        if status.status == State::Running {
            runs.push(Stopping::begin(status, stop.kill_after, &options));
        }
    }
    if runs.is_empty() {
        check_runs_on_no_host(name, &options)?;
        say(format_args!("\"{name}\" is not running in {}", survey.store));
    }

    let mut code = 0;
    while !runs.is_empty() {
        std::thread::sleep(TICK);
        let look = || -> Outcome<Vec<Status>> {
            Ok(host::survey_every_slot(name, &options)?
                .jobs
                .into_iter()
                .collect::<Result<_, _>>()?)
        };
        let (slots, mut unfinished) = (look()?, Vec::new());
        for mut run in runs {
            match run.step(&slots, look, &options) {
                Ok(true) => {}
                Ok(false) => unfinished.push(run),
                Err(error) => {
                    say(error);
                    code = OWN_ERROR;
                }
            }
        }
        runs = unfinished;
    }
    Ok(code)
}

/// "Not running" would be false comfort, and to stop every host's run may be more than was meant.
fn check_runs_on_no_host(name: &str, options: &Options) -> Outcome<()> {
    for job in host::with_hosts(&[name], options)?.iter().skip(1) {
        let slots = host::survey_every_slot(job, options)?.jobs;
        if slots.iter().flatten().any(|slot| slot.status == State::Running) {
            return Err(
                format!("each host has its own \"{name}\": name one, such as \"{job}\"").into()
            );
        }
    }
    Ok(())
}

/// One run, on its way to being stopped.
struct Stopping {
    run: Status,
    request: joblock::Result<()>,
    start: Instant,
    /// When there was last a wrapper to wait for, or a holder to signal.
    last_progress: Instant,
    kill_after: Duration,
    holders: Holders,
    /// When its holders were sent TERM.
    signalled: Option<Instant>,
}

impl Stopping {
    fn begin(run: Status, kill_after: Option<Duration>, options: &Options) -> Self {
        let request = host::request_stop(&run, kill_after, options);
        if let (Ok(()), Some(wrapper)) = (&request, run.job_pid.and(run.pid)) {
            holders::wake(wrapper, &run.path);
        }
        let kill_after = kill_after.unwrap_or(KILL_AFTER);
        let (start, holders) = (Instant::now(), Holders::default());
        Self { run, request, start, last_progress: start, kill_after, holders, signalled: None }
    }

    /// Answers whether the run has gone.
    fn step(
        &mut self,
        slots: &[Status],
        look_again: impl Fn() -> Outcome<Vec<Status>>,
        options: &Options,
    ) -> Outcome<bool> {
        let status = self.still_in(slots);
        let without_wrapper = status.filter(|status| !self.has_wrapper(status));
        if without_wrapper.is_some_and(|status| self.is_time_for_signals(status)) {
            let found = Holders::of(&self.run.path);
            if self.still_in(&look_again()?).is_some() {
                self.holders.add(found);
            }
        }

        self.holders.refresh();
        if !self.holders.is_empty() {
            self.signal_holders(options);
        } else if status.is_none() {
            host::record_stop(&self.run, options).unwrap_or_else(host::warn);
            return Ok(true);
        } else if let Some(status) = without_wrapper
            && self.last_progress.elapsed() >= SETTLING_TIME
            && self.start.elapsed() >= self.time_to_heed(status)
        {
            return Err(self.what_to_do(status).into());
        }
        if without_wrapper.is_none() || !self.holders.is_empty() {
            self.last_progress = Instant::now();
        }

        let waited = self.signalled.unwrap_or(self.start).elapsed();
        if waited.saturating_sub(self.kill_after) >= PATIENCE {
            let (name, waited) = (&self.run.name, host::age(self.start.elapsed()));
            return Err(format!("\"{name}\" has not stopped after {waited}").into());
        }
        Ok(false)
    }

    fn is_time_for_signals(&self, status: &Status) -> bool {
        // Where no run is recorded, a holder that comes later may be the next run.
        let may_be_the_next = status.started.is_none() && self.signalled.is_some();
        let delay = host::time_before_signals(status, self.time_to_heed(status));
        !may_be_the_next && self.start.elapsed() >= delay
    }

    /// How long a library's work is given to see the request.
    fn time_to_heed(&self, status: &Status) -> Duration {
        let may_see_it = self.request.is_ok() && status.job_pid.is_none();
        if may_see_it { self.kill_after } else { Duration::ZERO }
    }

    fn signal_holders(&mut self, options: &Options) {
        if let Some(signalled) = self.signalled {
            if signalled.elapsed() >= self.kill_after {
                self.holders.kill();
            }
            return;
        }
        if self.request.is_ok() {
            host::announce_signals(&self.run, options).unwrap_or_else(host::warn);
        }
        self.holders.terminate();
        self.signalled = Some(Instant::now());
    }

    /// The run's present status, unless it has let go of the lock.
    fn still_in<'a>(&self, slots: &'a [Status]) -> Option<&'a Status> {
        let status = slots.iter().find(|it| it.slot.unwrap_or(1) == self.run.slot.unwrap_or(1))?;
        // A run that has written its ending, and is about to release, has no known start.
        let is_later = status.started.is_some() && status.started != self.run.started;
        (status.status == State::Running && !is_later).then_some(status)
    }

    /// Whether a living wrapper will act on our request.
    fn has_wrapper(&self, status: &Status) -> bool {
        self.request.is_ok() && status.job_pid.is_some() && status.holders.is_empty()
    }

    fn what_to_do(&self, status: &Status) -> String {
        let problem = format!("cannot stop \"{}\"", status.name);
        let cure = match (status.pid, &status.host) {
            (Some(pid), Some(host)) if status.holders.is_empty() => {
                format!("on {host}, check that pid {pid} is still this job, and end it there")
            }
            _ => "find its holder as root on the host where it runs, and end it there".into(),
        };
        match &self.request {
            Err(error) if status.pid.is_some() => format!("{problem}: {error}; or else, {cure}"),
            Ok(()) if status.job_pid.is_none() => format!(
                "\"{}\" has not stopped yet: it will when its work calls stop_requested(); \
                 or else, {cure}",
                status.name
            ),
            _ => format!("{problem}: no process that can be seen from here holds its lock; {cure}"),
        }
    }
}

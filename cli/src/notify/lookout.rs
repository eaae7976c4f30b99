//! Telling a job's hooks of an alert while the job runs.
//!
//! That is done by a process of its own, `joblock lookout`. The supervisor reaps every child of the
//! wrapper, so the wrapper could not learn whether a hook succeeded. And a job that crashes every
//! time would take the wrapper with it, before that could note what it had told.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use joblock::Options;
use joblock::host::{self, Value, Watcher};

use super::hook::Hooks;
use crate::exit::Exit;

/// How often it looks again, in case the run has only now stalled, or the hook has failed.
const INTERVAL: Duration = Duration::from_secs(60);

/// The job's name, the options that find it, `--on-alert`, `--failures`, and the time to wait first.
/// They go through a pipe, since some are secrets.
type Orders = (String, Vec<(String, OsString)>, Option<OsString>, u64, Duration);

pub struct Lookout {
    /// It leaves when there is more to read here, or nobody left to write.
    orders: PipeWriter,
    /// It writes a byte when it has first looked, and this ends when it does.
    reports: PipeReader,
}

impl Lookout {
    /// It first looks after `delay`. Start it before the job, so that it is no part of that.
    pub fn start(hooks: &Hooks, delay: Duration) -> Option<Self> {
        let warn =
            |cause: &_| host::warn(format_args!("--on-alert must wait for the run's end: {cause}"));
        Self::spawn(hooks, delay).inspect_err(warn).ok()
    }

    fn spawn(hooks: &Hooks, delay: Duration) -> io::Result<Self> {
        let ((its_input, mut orders), (reports, its_output)) = (io::pipe()?, io::pipe()?);
        let mut lookout = Command::new(std::env::current_exe()?);
        // It has to outlive a job that crashes again.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut lookout, 0);
        lookout.arg("lookout").stdin(its_input).stdout(its_output).spawn()?;
        drop(lookout);
        let place = hooks.watcher.as_ref().map(Watcher::place_options).unwrap_or_default();
        let given = (&hooks.name, place, &hooks.on_alert, hooks.failures, delay);
        writeln!(orders, "{}", serde_json::to_string(&given)?)?;
        Ok(Self { orders, reports })
    }

    /// Has it look once and no more. Returns when it has looked, which is before it runs the hook.
    pub fn look_once(mut self) -> Self {
        let _ = self.reports.read(&mut [0]);
        let _ = writeln!(self.orders);
        self
    }

    /// Waits for a hook that it is running.
    pub fn dismiss(mut self) {
        let _ = writeln!(self.orders);
        let _ = io::copy(&mut self.reports, &mut io::sink());
    }
}

/// `joblock lookout`.
pub fn lookout() -> Exit {
    let (mut input, mut line) = (BufReader::new(io::stdin()), String::new());
    input.read_line(&mut line)?;
    let (name, place, on_alert, failures, mut delay): Orders = serde_json::from_str(&line)?;
    let mut options = Options::new();
    for (option, value) in place {
        host::set_option(&mut options, &option, Value::Text(value))?;
    }
    let (dismiss, dismissal) = mpsc::channel();
    thread::Builder::new().spawn(move || drop(dismiss.send(input.read(&mut [0]))))?;

    while let Err(RecvTimeoutError::Timeout) = dismissal.recv_timeout(delay) {
        delay = INTERVAL;
        // No connection is kept between looks.
        let watcher = Some(Watcher::new(std::slice::from_ref(&name), &options)?);
        let (name, on_alert) = (name.clone(), on_alert.clone());
        let hooks = Hooks { name, watcher, on_alert, on_recovery: None, failures };
        // The wrapper will meet the same error, and say so.
        let _ = hooks.tell_of_alerts(report);
        report();
    }
    Ok(0)
}

/// Tells the wrapper that the first look is over.
fn report() {
    static FIRST: std::sync::Once = std::sync::Once::new();
    FIRST.call_once(|| drop(writeln!(io::stdout())));
}

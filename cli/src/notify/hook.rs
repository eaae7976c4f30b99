//! Running the shell line of `--on-alert` or `--on-recovery`.
//!
//! What the hook is told goes in its environment and on its standard input, never in the line.

use std::ffi::OsStr;
use std::io::{self, PipeReader, Write};
#[cfg(unix)]
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use joblock::host;

use crate::exit::Exit;

pub const ON_ALERT: &str = "--on-alert";
pub const ON_RECOVERY: &str = "--on-recovery";

const TIME_LIMIT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// What a hook is told.
pub struct News<'a> {
    pub name: &'a str,
    pub status_json: String,
    pub output: &'a [u8],
}

impl News<'_> {
    fn variables(&self) -> [(&str, &str); 2] {
        [("JOBLOCK_NAME", self.name), ("JOBLOCK_STATUS", &self.status_json)]
    }
}

/// Runs the hook to its end or its time limit, and warns if it did not succeed.
pub fn run(flag: &str, line: &OsStr, news: &News) {
    if let Err(cause) = run_with_input(line, news) {
        warn(flag, &cause);
    }
}

fn run_with_input(line: &OsStr, news: &News) -> io::Result<()> {
    let (input, mut feed) = io::pipe()?;
    let output = news.output.to_vec();
    // A hook need not read its input, so nothing waits for this thread.
    thread::Builder::new().spawn(move || feed.write_all(&output))?;
    run_shell(shell(line).envs(news.variables()).stdin(input))
}

/// An `--on-alert` hook that runs beside the job. The supervisor reaps every child of ours, so the
/// hook is timed by a process of its own, `joblock alert-hook`.
pub struct Background {
    /// Nothing is written to this, and it ends when that process does.
    lifeline: PipeReader,
}

impl Background {
    pub fn start(line: &OsStr, news: &News) -> Option<Self> {
        match Self::spawn(line, news) {
            Ok(hook) => Some(hook),
            Err(cause) => {
                warn(ON_ALERT, &cause);
                None
            }
        }
    }

    fn spawn(line: &OsStr, news: &News) -> io::Result<Self> {
        let (lifeline, its_end) = io::pipe()?;
        let mut timer = Command::new(std::env::current_exe()?);
        timer.args(["alert-hook", "--"]).arg(line).envs(news.variables());
        // It has to outlive a job that crashes again.
        #[cfg(unix)]
        timer.process_group(0);
        timer.stdin(Stdio::null()).stdout(its_end).spawn()?;
        Ok(Self { lifeline })
    }

    pub fn wait(mut self) {
        let _ = io::copy(&mut self.lifeline, &mut io::sink());
    }
}

/// `joblock alert-hook`, whose environment and input are already the hook's.
pub fn alert_hook(line: &OsStr) -> Exit {
    if let Err(cause) = run_shell(&mut shell(line)) {
        warn(ON_ALERT, &cause);
    }
    Ok(0)
}

fn run_shell(shell: &mut Command) -> io::Result<()> {
    // Standard output is the job's, and may be on its way into a backup.
    wait(shell.stdout(io::stderr()).spawn()?)
}

fn warn(flag: &str, cause: &io::Error) {
    host::warn(format_args!("the {flag} command failed: {cause}"));
}

fn wait(mut hook: Child) -> io::Result<()> {
    let start = Instant::now();
    while start.elapsed() < TIME_LIMIT {
        match hook.try_wait()? {
            Some(ending) if ending.success() => return Ok(()),
            Some(ending) => return Err(io::Error::other(ending.to_string())),
            None => thread::sleep(POLL_INTERVAL),
        }
    }
    kill(&mut hook)?;
    Err(io::Error::other(format!("killed after {}", host::age(TIME_LIMIT))))
}

#[cfg(unix)]
fn shell(line: &OsStr) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(line).process_group(0);
    shell
}

/// The shell has not been reaped, so its group's number cannot have been reused.
#[cfg(unix)]
fn kill(hook: &mut Child) -> io::Result<()> {
    use rustix::process::{Pid, Signal, kill_process_group};

    Ok(kill_process_group(Pid::from_child(hook), Signal::KILL)?)
}

#[cfg(windows)]
fn shell(line: &OsStr) -> Command {
    use std::os::windows::process::CommandExt;

    // With /s, cmd takes away the outer quotation marks and leaves the line as it was written.
    let mut quoted = std::ffi::OsString::from("\"");
    quoted.extend([line, "\"".as_ref()]);
    let mut shell = Command::new("cmd.exe");
    shell.args(["/d", "/s", "/c"]).raw_arg(quoted);
    shell
}

#[cfg(windows)]
fn kill(hook: &mut Child) -> io::Result<()> {
    hook.kill()
}

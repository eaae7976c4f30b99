//! Running a program that tells somebody: a hook, an `--exec` line or sendmail.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use joblock::host;

pub const TIME_LIMIT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Runs it to its end or its time limit. It is an error unless it succeeds.
pub fn run(program: &mut Command, input: Vec<u8>) -> io::Result<()> {
    let (its_input, mut feed) = io::pipe()?;
    // It need not read its input, so nothing waits for this thread.
    thread::Builder::new().spawn(move || feed.write_all(&input))?;
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(program, 0);
    // Standard output is the job's, and may be on its way into a backup.
    wait(program.stdin(its_input).stdout(io::stderr()).spawn()?)
}

fn wait(mut program: Child) -> io::Result<()> {
    let start = Instant::now();
    while start.elapsed() < TIME_LIMIT {
        match program.try_wait()? {
            Some(ending) if ending.success() => return Ok(()),
            Some(ending) => return Err(io::Error::other(ending.to_string())),
            None => thread::sleep(POLL_INTERVAL),
        }
    }
    kill(&mut program)?;
    Err(io::Error::other(format!("killed after {}", host::age(TIME_LIMIT))))
}

#[cfg(unix)]
pub fn shell(line: &OsStr) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(line);
    shell
}

/// It has not been reaped, so its group's number cannot have been reused.
#[cfg(unix)]
fn kill(program: &mut Child) -> io::Result<()> {
    use rustix::process::{Pid, Signal, kill_process_group};

    Ok(kill_process_group(Pid::from_child(program), Signal::KILL)?)
}

#[cfg(windows)]
pub fn shell(line: &OsStr) -> Command {
    use std::os::windows::process::CommandExt;

    // With /s, cmd takes away the outer quotation marks and leaves the line as it was written.
    let mut quoted = std::ffi::OsString::from("\"");
    quoted.extend([line, "\"".as_ref()]);
    let mut shell = Command::new("cmd.exe");
    shell.args(["/d", "/s", "/c"]).raw_arg(quoted);
    shell
}

#[cfg(windows)]
fn kill(program: &mut Child) -> io::Result<()> {
    program.kill()
}

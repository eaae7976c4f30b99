use std::io::{self, PipeReader, PipeWriter, Read};

use rustix::event::{PollFd, PollFlags, poll};

pub fn new() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    // Linux checks the pipe's owner and mode when a job that has changed user opens /dev/stderr.
    // The only paths to a pipe are in /proc, where only its processes' users can follow them.
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fchmod(&writer, rustix::fs::Mode::from(0o666));
    Ok((reader, writer))
}

/// Answers `WouldBlock` if the pipe is empty.
pub fn read_now(mut pipe: &PipeReader, buffer: &mut [u8]) -> io::Result<usize> {
    pipe.read(buffer)
}

/// Sleeps until one of `pipes` may have data, or may have ended.
pub fn wait_for_any(pipes: &[&PipeReader]) {
    let mut watched: Vec<_> = pipes.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    let _ = poll(&mut watched, None);
}

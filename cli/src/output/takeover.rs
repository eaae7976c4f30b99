//! Passing the job's output on once the wrapper has gone.
//!
//! A process that writes to a pipe with no reader dies of it. That must not happen to a job whose
//! wrapper was killed, nor to a daemon that the job left behind. So a helper holds the pipes too. It
//! sleeps while the wrapper lives, and then copies until the last writer has gone.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;

use rustix::process::{self, Pid, WaitOptions};

use super::stream::Stream;
use super::{CHUNK, pipe, spool};
use crate::job::helper;

// The wrapper's orders. Below these, a stream's number says to close its pipe.
const FORGET_THE_SPOOL: u8 = 2;
const DISCARD: u8 = 3;

pub struct Takeover {
    pub pid: Pid,
    /// The helper takes over when this is closed, as it is by our death.
    line: PipeWriter,
}

impl Takeover {
    pub fn start(pipes: &[Option<PipeReader>; 2], spool: Option<&File>) -> io::Result<Self> {
        let (helpers_end, line) = io::pipe()?;
        let pid = helper::fork(c"job-output", || {
            let pipes = pipes.each_ref().map(|pipe| pipe.as_ref()?.try_clone().ok());
            let mut kept = vec![1, 2, helpers_end.as_raw_fd()];
            kept.extend(pipes.iter().flatten().map(AsRawFd::as_raw_fd));
            kept.extend(spool.map(AsRawFd::as_raw_fd));
            helper::close_all_but(&kept);
            take_over(&helpers_end, pipes, spool);
            0
        })?;
        Ok(Self { pid, line })
    }

    /// For a stream whose reader has gone, which the job must find out as it would without us.
    pub fn close(&self, stream: Stream) {
        self.order(stream as u8);
    }

    /// The wrapper has decided about the output that was held back.
    pub fn forget_the_spool(&self, discard_from_now_on: bool) {
        self.order(if discard_from_now_on { DISCARD } else { FORGET_THE_SPOOL });
    }

    /// Lets it take over. With no writer left it exits at once, and is waited for.
    pub fn hand_over(self, writers_are_left: bool) {
        drop(self.line);
        if !writers_are_left {
            let _ = process::waitpid(Some(self.pid), WaitOptions::empty());
        }
    }

    fn order(&self, order: u8) {
        let _ = (&self.line).write(&[order]);
    }
}

/// The helper's life.
fn take_over(mut line: &PipeReader, mut pipes: [Option<PipeReader>; 2], mut spool: Option<&File>) {
    let mut discards = false;
    let mut order = [0];
    while line.read_exact(&mut order).is_ok() {
        match order[0] {
            FORGET_THE_SPOOL => spool = None,
            DISCARD => (spool, discards) = (None, true),
            stream => pipes[usize::from(stream)] = None,
        }
    }
    // The wrapper was killed, so the run will not be a success.
    if let Some(spool) = spool {
        spool::print_file(spool);
    }
    let is_discarded = |stream| discards && stream == Stream::Errors;
    for (stream, pipe) in Stream::BOTH.into_iter().zip(&pipes) {
        if pipe.is_none() || is_discarded(stream) {
            close(stream);
        }
    }

    let mut buffer = vec![0; CHUNK];
    while pipes.iter().any(Option::is_some) {
        pipe::wait_for_any(&pipes.iter().flatten().collect::<Vec<_>>());
        for (stream, slot) in Stream::BOTH.into_iter().zip(&mut pipes) {
            let Some(pipe) = slot else { continue };
            let goes_on = match pipe::read_now(pipe, &mut buffer) {
                Ok(0) => false,
                Ok(_) if is_discarded(stream) => true,
                Ok(count) => !stream.write(&buffer[..count]).is_err_and(|cause| is_broken(&cause)),
                Err(cause) => cause.kind() == ErrorKind::WouldBlock,
            };
            if !goes_on {
                *slot = None;
                close(stream);
            }
        }
    }
}

/// Cron, like any reader of a pipe, waits for every process that holds it.
fn close(stream: Stream) {
    // SAFETY: a helper uses the stream for nothing else, and opens nothing that could take its number.
    unsafe { libc::close(stream as i32 + 1) };
}

fn is_broken(cause: &io::Error) -> bool {
    cause.kind() == ErrorKind::BrokenPipe
}

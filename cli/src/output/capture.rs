//! Passing the job's output through us, to keep its end or hold it back.
//!
//! Each stream has a thread. One that cannot write stops reading, so a slow reader slows the job as
//! it would without us, and memory stays bounded. The supervisor never waits for these threads.
//!
//! If our two streams are one file, the job gets one pipe for both, since nothing else keeps the
//! order of its writes. All of it then counts as standard error, which is all that is ever held back:
//! a standard output that goes elsewhere is somebody's data.

use std::io::{self, ErrorKind, PipeReader, PipeWriter};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::spool::Spool;
use super::stream::{self, Stream};
use super::tail::Tail;
#[cfg(unix)]
use super::takeover::Takeover;
use super::{CHUNK, STALL_TIME, cause, pipe};
use crate::job::{self, Processes};

const KEPT: usize = 64 * 1024;
const KEPT_FOR_THE_CAUSE: usize = 32 * 1024;
/// How long after the job's end its last output may take, as through `exec > >(tee log)`.
const LAST_WRITES: Duration = Duration::from_millis(200);
/// A job that ends sooner has its output stored only once. No two saves are closer together.
const FIRST_SAVE: Duration = Duration::from_millis(900);
/// Each save writes all that is kept, so a job that prints much is saved less often.
const SAVED_BYTES_PER_SECOND: f64 = 16.0 * 1024.0;
/// No pipe holds more, so anything beyond this was written after the job's end.
const LARGEST_PIPE: usize = 1 << 20;

/// What is left of the output for the record.
#[derive(Default)]
pub struct Kept {
    /// The end of both streams, as they came.
    pub tail: Vec<u8>,
    pub last_error_line: Option<String>,
}

pub struct Capture {
    shared: Arc<Shared>,
    /// Closing this wakes the threads.
    alarm: Option<PipeWriter>,
    is_one_stream: bool,
}

/// The end of the job's output while it is still coming.
pub struct LiveOutput {
    shared: Arc<Shared>,
    next_save: Instant,
}

struct Shared {
    state: Mutex<State>,
    thread_ended: Condvar,
    alarm: PipeReader,
}

struct State {
    /// Read only under the mutex, so nothing is ever on its way from a pipe to the tails. Unset at
    /// the pipe's end.
    pipes: [Option<Arc<PipeReader>>; 2],
    /// Set at the job's end: what was left in each pipe, for its thread to write last.
    last_output: [Option<Vec<u8>>; 2],
    tail: Tail,
    /// Whether `tail` has changed since [`LiveOutput`] last gave it.
    has_news: bool,
    /// Whether anything has been read from the job's standard output.
    #[cfg(unix)]
    has_read_output: bool,
    error_tail: Tail,
    /// Set if standard error is held back.
    spool: Option<Spool>,
    write_error: Option<io::Error>,
    threads: usize,
    #[cfg(unix)]
    takeover: Option<Takeover>,
    #[cfg(unix)]
    writers_are_left: bool,
}

impl Capture {
    /// Answers the streams for the job too.
    #[cfg_attr(windows, allow(unused_variables, reason = "there the job dies with the wrapper"))]
    pub fn start(
        holds_back: bool,
        processes: &mut Processes,
    ) -> io::Result<(Self, [PipeWriter; 2])> {
        let is_one_stream = stream::are_one_file();
        let (errors, jobs_errors) = pipe::new()?;
        let (output, jobs_output) = if is_one_stream {
            (None, jobs_errors.try_clone()?)
        } else {
            pipe::new().map(|(reader, writer)| (Some(reader), writer))?
        };
        let (alarm, alarms_end) = io::pipe()?;
        let pipes = [output, Some(errors)];
        let spool = holds_back.then(Spool::new);
        #[cfg(unix)]
        let takeover = Takeover::start(&pipes, spool.as_ref().and_then(Spool::file))?;
        #[cfg(unix)]
        processes.spare(takeover.pid);
        let state = Mutex::new(State {
            pipes: pipes.map(|pipe| pipe.map(Arc::new)),
            last_output: [None, None],
            tail: Tail::new(KEPT),
            has_news: false,
            #[cfg(unix)]
            has_read_output: false,
            error_tail: Tail::new(KEPT_FOR_THE_CAUSE),
            spool,
            write_error: None,
            threads: 0,
            #[cfg(unix)]
            takeover: Some(takeover),
            #[cfg(unix)]
            writers_are_left: false,
        });
        let shared = Arc::new(Shared { state, thread_ended: Condvar::new(), alarm });
        let capture = Self { shared, alarm: Some(alarms_end), is_one_stream };
        for stream in Stream::BOTH {
            capture.spawn(move |shared| shared.copy(stream))?;
        }
        Ok((capture, [jobs_output, jobs_errors]))
    }

    pub fn live(&self) -> LiveOutput {
        LiveOutput { shared: self.shared.clone(), next_save: Instant::now() + FIRST_SAVE }
    }

    /// Whether the job has written to its standard output, even if that is still on its way.
    #[cfg(unix)]
    pub fn has_had_output(&self) -> bool {
        let state = self.shared.state();
        let pipe = state.pipes[Stream::Output as usize].as_deref();
        let unread = pipe.and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok());
        state.has_read_output || unread.is_some_and(|count| count > 0)
    }

    /// Takes in all that the job has written, without waiting for it to be passed on.
    pub fn stop(&mut self) -> Kept {
        let mut state = self.shared.wait_for_threads(LAST_WRITES);
        let mut buffer = vec![0; CHUNK];
        for stream in Stream::BOTH {
            let mut last = Vec::new();
            while last.len() < LARGEST_PIPE
                && let Some(count @ 1..) = state.read(stream, &mut buffer)
            {
                last.extend(&buffer[..count]);
            }
            state.last_output[stream as usize] =
                Some(if state.holds_back(stream) { Vec::new() } else { last });
        }
        #[cfg(unix)]
        {
            state.writers_are_left = state.pipes.iter().any(Option::is_some);
        }
        state.pipes = [None, None];
        self.alarm = None;
        let tail = state.tail.bytes().to_vec();
        let last_error_line = cause::find(state.error_tail.bytes(), &tail, self.is_one_stream);
        Kept { tail, last_error_line }
    }

    /// Whether all that the job wrote has been passed on, or has failed to be.
    pub fn is_written_within(&self, time: Duration) -> bool {
        self.shared.wait_for_threads(time).threads == 0
    }

    /// Why some output could not be written. The job may never have seen this error.
    pub fn take_write_error(&self) -> Option<io::Error> {
        self.shared.state().write_error.take()
    }

    /// Starts to print what was held back if the run has `failed`, and otherwise drops it.
    pub fn settle(&self, failed: bool) {
        let Some(spool) = self.shared.state().spool.take() else { return };
        let is_printing = failed && self.spawn(|_| spool.print()).is_ok();
        #[cfg(unix)]
        if let Some(takeover) = &self.shared.state().takeover
            && (is_printing || !failed)
        {
            takeover.forget_the_spool(!failed);
        }
        #[cfg(windows)]
        let _ = is_printing;
    }

    /// Answers whether all is written. After `patience`, it gives up on a stream that takes nothing.
    pub fn flush(&self, patience: Duration) -> bool {
        let start = Instant::now();
        loop {
            let before = stream::progress();
            if self.is_written_within(STALL_TIME) {
                return true;
            }
            if stream::progress() == before && start.elapsed() >= patience {
                return false;
            }
        }
    }

    /// An error means that some of what was left at the job's end has not been written.
    pub fn finish(self) -> io::Result<()> {
        let mut state = self.shared.state();
        #[cfg(unix)]
        if let Some(takeover) = state.takeover.take() {
            takeover.hand_over(state.writers_are_left);
        }
        if state.threads > 0 {
            return Err(io::Error::other("nothing is reading it"));
        }
        state.write_error.take().map_or(Ok(()), Err)
    }

    fn spawn(&self, work: impl FnOnce(&Shared) + Send + 'static) -> io::Result<()> {
        let shared = self.shared.clone();
        let mut state = self.shared.state();
        job::spawn_thread(move || {
            work(&shared);
            shared.state().threads -= 1;
            shared.thread_ended.notify_all();
        })?;
        state.threads += 1;
        Ok(())
    }
}

impl LiveOutput {
    /// The output, if there is more of it and it is time to store it again.
    pub fn due_for_saving(&mut self) -> Option<Vec<u8>> {
        let mut state = self.shared.state();
        if !state.has_news || Instant::now() < self.next_save {
            return None;
        }
        state.has_news = false;
        let output = state.tail.bytes().to_vec();
        let rest = Duration::from_secs_f64(output.len() as f64 / SAVED_BYTES_PER_SECOND);
        self.next_save = Instant::now() + rest.max(FIRST_SAVE);
        Some(output)
    }
}

impl Shared {
    /// A stream's thread.
    fn copy(&self, stream: Stream) {
        let mut buffer = vec![0; CHUNK];
        loop {
            let mut state = self.state();
            let Some(pipe) = state.pipes[stream as usize].clone() else { break };
            let count = state.read(stream, &mut buffer);
            let is_held_back = state.holds_back(stream);
            drop(state);
            match count {
                None => pipe::wait_for_any(&[&pipe, &self.alarm]),
                Some(_) if is_held_back => {}
                Some(count) => self.write(stream, &buffer[..count]),
            }
        }
        let last = self.state().last_output[stream as usize].take();
        self.write(stream, &last.unwrap_or_default());
    }

    /// After any error but a reader's leaving, the job goes on, and its last words are still kept.
    fn write(&self, stream: Stream, bytes: &[u8]) {
        let Err(cause) = stream.write(bytes) else { return };
        let mut state = self.state();
        if cause.kind() == ErrorKind::BrokenPipe {
            state.pipes[stream as usize] = None;
            #[cfg(unix)]
            if let Some(takeover) = &state.takeover {
                takeover.close(stream);
            }
        }
        state.write_error.get_or_insert(cause);
    }

    fn wait_for_threads(&self, timeout: Duration) -> MutexGuard<'_, State> {
        let waited =
            self.thread_ended.wait_timeout_while(self.state(), timeout, |state| state.threads > 0);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn holds_back(&self, stream: Stream) -> bool {
        stream == Stream::Errors && self.spool.is_some()
    }

    /// Reads and keeps what is in the stream's pipe. Answers 0 at its end, and nothing if it is empty.
    fn read(&mut self, stream: Stream, buffer: &mut [u8]) -> Option<usize> {
        let pipe = &mut self.pipes[stream as usize];
        let count = match pipe::read_now(pipe.as_ref()?, buffer) {
            Err(empty) if empty.kind() == ErrorKind::WouldBlock => return None,
            Ok(0) | Err(_) => {
                *pipe = None;
                return Some(0);
            }
            Ok(count) => count,
        };
        self.tail.push(&buffer[..count]);
        self.has_news = true;
        #[cfg(unix)]
        {
            self.has_read_output |= stream == Stream::Output;
        }
        if stream == Stream::Errors {
            self.error_tail.push(&buffer[..count]);
            if let Some(spool) = &mut self.spool {
                spool.push(&buffer[..count]);
            }
        }
        Some(count)
    }
}

//! The job is our child, on our console: so Ctrl-C reaches it just as it would without us. It
//! cannot inherit the lock, and so it must not outlive us.

mod arguments;
mod console;
mod tree;

use std::io;
use std::os::windows::io::AsRawHandle;
use std::process::Child;
use std::time::Duration;

use joblock::Lock;
use windows_sys::Win32::Foundation::WAIT_TIMEOUT;
use windows_sys::Win32::System::Threading::WaitForSingleObject;

use self::tree::Tree;
use super::state::{Arrival, INT, News, Order, Reach};
use super::{Ending, Job, StartError};

const LONGEST_WAIT: Duration = Duration::from_secs(86_400);

/// The job's processes.
pub struct Processes {
    /// Unset once its end has been told.
    job: Option<Child>,
    /// Unset once it has been ended.
    tree: Option<Tree>,
    tree_has_just_gone: bool,
}

impl Processes {
    pub fn new() -> Self {
        Self { job: None, tree: None, tree_has_just_gone: false }
    }

    /// Answers the job's pid.
    pub fn start(&mut self, job: Job, _: &Lock) -> Result<Option<u32>, StartError> {
        let mut command = arguments::command(job.words);
        job.prepare(&mut command)?;
        self.tree = Some(Tree::enter()?);
        let child = command.spawn().map_err(StartError::Program)?;
        console::outlast_the_job();
        Ok(Some(self.job.insert(child).id()))
    }

    /// Sleeps until there is news, or `timeout` is over.
    pub(super) fn wait(&mut self, timeout: Duration) -> News {
        let tree_is_gone = std::mem::take(&mut self.tree_has_just_gone);
        let timeout = if tree_is_gone { Duration::ZERO } else { timeout.min(LONGEST_WAIT) };
        if self.job.is_none() {
            std::thread::sleep(timeout);
        }
        let job_ended = self.job.take_if(|job| ends_within(job, timeout)).map(|mut job| {
            let code = job.wait().ok().and_then(|status| status.code());
            Ending::Exited(code.unwrap_or(crate::OWN_ERROR))
        });
        let ctrl_c =
            Arrival { signal: INT, reach: Reach::Everyone, from_terminal: true, is_ignored: false };
        let signals = console::was_interrupted().then_some(ctrl_c).into_iter().collect();
        News { signals, job_ended, tree_is_gone, ..News::default() }
    }

    /// The tree is killed at once, since Windows has no way to ask one program on a shared console
    /// to stop.
    pub(super) fn send(&mut self, order: Order) {
        if let Order::Terminate(_) = order
            && let Some(tree) = self.tree.take()
        {
            tree.end();
            self.tree_has_just_gone = true;
        }
    }

    /// Leaves alone whatever the job has left behind.
    pub(super) fn finish(&mut self) {
        if let Some(tree) = self.tree.take() {
            tree.spare();
        }
    }
}

pub fn spawn_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().spawn(work).map(drop)
}

fn ends_within(process: &impl AsRawHandle, timeout: Duration) -> bool {
    let milliseconds = timeout.as_micros().div_ceil(1000) as u32;
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(process.as_raw_handle(), milliseconds) != WAIT_TIMEOUT }
}

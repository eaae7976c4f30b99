//! The job is our child, on our console: so Ctrl-C reaches it just as it would without us. It
//! cannot inherit the lock, and so it must not outlive us.

mod arguments;
mod console;
mod tree;
mod waiting;

use std::process::Child;
use std::time::Duration;

use joblock::Lock;

use self::tree::Tree;
pub use self::waiting::spawn_thread;
use self::waiting::{LONGEST_WAIT, ends_within};
use super::state::{Arrival, INT, News, Order, Reach};
use super::supervisor::Supervised;
use super::{Ending, Job, StartError};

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
}

impl Supervised for Processes {
    fn wait(&mut self, timeout: Duration) -> News {
        let tree_is_gone = std::mem::take(&mut self.tree_has_just_gone);
        let timeout = if tree_is_gone { Duration::ZERO } else { timeout.min(LONGEST_WAIT) };
        if self.job.is_none() {
            std::thread::sleep(timeout);
        }
        let job_ended = self.job.take_if(|job| ends_within(job, timeout)).map(|mut job| {
            let code = job.wait().ok().and_then(|status| status.code());
            Ending::Exited(code.unwrap_or(crate::exit::OWN_ERROR))
        });
        let ctrl_c =
            Arrival { signal: INT, reach: Reach::Everyone, from_terminal: true, is_ignored: false };
        let signals = console::was_interrupted().then_some(ctrl_c).into_iter().collect();
        News { signals, job_ended, tree_is_gone, ..News::default() }
    }

    /// The tree is killed at once, since Windows has no way to ask one program on a shared console
    /// to stop.
    fn send(&mut self, order: Order) {
        if let Order::Terminate(_) = order
            && let Some(tree) = self.tree.take()
        {
            tree.end();
            self.tree_has_just_gone = true;
        }
    }

    fn finish(&mut self) {
        if let Some(tree) = self.tree.take() {
            tree.spare();
        }
    }
}

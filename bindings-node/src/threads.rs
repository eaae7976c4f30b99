//! Threads for whatever may block. Not libuv's: four waiters would fill that pool, and then keep
//! the holder from its files.

use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};

/// Starting a thread costs more than a whole run, so this many are kept for the next.
const MOST_IDLE: usize = 4;

type Task = Box<dyn FnOnce() + Send>;

static IDLE: Mutex<Vec<Sender<Task>>> = Mutex::new(Vec::new());

/// Starts `task` at once, on a thread that has nothing else to do.
pub fn spawn(task: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let idle = IDLE.lock().unwrap().pop();
    if let Some(thread) = idle {
        return thread.send(Box::new(task)).map_err(|_| std::io::ErrorKind::BrokenPipe.into());
    }
    let life = || {
        task();
        while let Some(task) = next_task() {
            task();
        }
    };
    std::thread::Builder::new().name("joblock".into()).spawn(life).map(drop)
}

fn next_task() -> Option<Task> {
    let (sender, inbox) = mpsc::channel();
    let mut idle = IDLE.lock().unwrap();
    if idle.len() == MOST_IDLE {
        return None;
    }
    idle.push(sender);
    drop(idle);
    inbox.recv().ok()
}

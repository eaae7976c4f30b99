//! What a lock in a database needs of the system. Without `fork()` or signals, that is little.

use std::io;
use std::thread::{Builder, JoinHandle};

/// A driver's socket. Child processes do not inherit it.
pub struct Socket;

impl Socket {
    pub fn of<T>(_connection: &T) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn verify(&mut self) -> bool {
        true
    }
}

pub fn open_unshared<T, E>(open: impl Fn() -> Result<T, E>) -> Result<T, E> {
    open()
}

pub fn spawn_without_signals(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    Builder::new().name("joblock".into()).spawn(work)
}

/// The children that this process forks: none.
pub struct Children;

impl Children {
    pub fn from_now_on() -> Self {
        Self
    }

    pub fn are_gone(self) -> bool {
        true
    }
}

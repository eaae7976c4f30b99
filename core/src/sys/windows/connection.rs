//! What a lock in a database needs of the system. Without `fork()` or signals, that is little.

use std::io;
use std::thread::{Builder, JoinHandle};

use socket2::{Domain, SockRef, Type};

/// Child processes do not inherit it.
pub struct Socket(socket2::Socket);

impl Socket {
    pub fn new(domain: Domain) -> io::Result<Self> {
        socket2::Socket::new(domain, Type::STREAM, None).map(Self)
    }

    pub fn get(&self) -> SockRef<'_> {
        SockRef::from(&self.0)
    }

    pub fn verify(&mut self) -> bool {
        true
    }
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

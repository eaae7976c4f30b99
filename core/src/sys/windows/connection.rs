//! What a lock in a database needs of the system. Without `fork()` or signals, that is little.

use std::io;
use std::sync::Weak;
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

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

/// A text that is equal for two processes of one host name if they see the same pids.
pub fn pid_space() -> Option<String> {
    Some(std::env::consts::OS.into())
}

pub fn before_each_fork(_action: Weak<dyn Fn() + Send + Sync>) {}

/// The children that this process forks: none.
pub struct Children;

impl Children {
    pub fn keeping(_socket: &Socket) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn are_gone(&mut self, _patience: Duration) -> bool {
        true
    }

    pub fn has_socket(&mut self) -> bool {
        false
    }

    pub fn outlive_parent(&mut self, _patience: Duration) -> bool {
        false
    }

    pub fn hang_up(&mut self) {}
}

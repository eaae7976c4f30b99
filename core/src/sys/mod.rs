//! The system calls, one module for each platform. All of the crate's `unsafe` is here.
//!
//! Every platform has the same names: a [`Dir`] opens, marks and probes the lock files in it, a
//! [`LockFile`] is locked, a [`Watch`] sleeps until one may be free, and an [`Exit`] says what an
//! exit handler knows and may do.

pub mod mutex;
#[cfg(not(target_os = "linux"))]
mod plain;
mod types;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
mod zone;

#[cfg(not(target_os = "linux"))]
pub use self::plain::*;
pub use self::types::*;
#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;
pub use self::zone::*;

/// The person at the keyboard, as far as the environment tells, as `user@host`.
pub fn operator() -> String {
    let variables = ["SUDO_USER", "LOGNAME", "USER", "USERNAME"];
    let mut names = variables.iter().filter_map(|name| std::env::var(name).ok());
    let name = names.find(|name| !name.is_empty()).unwrap_or_else(user);
    format!("{}@{}", &name[..name.floor_char_boundary(64)], host_name())
}

/// Tells one process from its forked children, even from one with the same pid in a new namespace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Process {
    pub id: u32,
    generation: u64,
}

impl Process {
    pub fn current() -> Self {
        Self { id: std::process::id(), generation: generation() }
    }
}

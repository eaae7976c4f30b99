//! Asking the C library for names, which it may have to fetch over a slow network.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use crate::sys;

/// A lookup takes locks while it reads its settings and loads its modules, and a child that was
/// forked just then would find them taken for ever. By this time it only waits for the network.
const SETTING_OUT: Duration = Duration::from_millis(20);

pub fn addresses(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    if let Ok(number) = host.parse::<IpAddr>() {
        return Ok(vec![(number, port).into()]);
    }
    let host = host.to_owned();
    look_up(move || Ok((host, port).to_socket_addrs()?.collect()))?
}

pub fn user() -> Option<String> {
    look_up(whoami::username).ok()?.ok()
}

/// `$HOME`, or else what the password database says.
pub fn home() -> Option<PathBuf> {
    match std::env::var_os("HOME") {
        Some(home) if !home.is_empty() => Some(home.into()),
        _ => look_up(std::env::home_dir).ok()?,
    }
}

/// The program's forks wait for `question` to set out, but not for its answer.
fn look_up<T: Send + 'static>(question: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (reply, answer) = mpsc::channel();
    let early = sys::without_forks(|| {
        let thread = sys::spawn_without_signals(move || drop(reply.send(question())))?;
        let early = answer.recv_timeout(SETTING_OUT);
        if early.is_ok() {
            let _ = thread.join();
        }
        io::Result::Ok(early)
    })?;
    early.or_else(|_| answer.recv()).map_err(io::Error::other)
}

//! The bytes to and from a server: over TCP, TLS or a Unix socket.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustls::ClientConnection;
use rustls::pki_types::CertificateDer;
use socket2::SockAddr;

use super::tls::{self, Mode};
use crate::store::db::address::Address;
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::value::Value;
use crate::sys;

/// The most memory that the answer to one request may take: enough to list a million jobs.
const LARGEST_ANSWER: usize = 256 << 20;

/// Every answer shows that the server is there. So a slow network, or a long listing, is not
/// taken for silence.
pub struct Traffic(Mutex<Heard>);

#[derive(Clone, Copy, PartialEq)]
pub struct Heard {
    /// When the latest request that was answered set out. The server's own timeout began later.
    pub sent: Instant,
    bytes: usize,
}

impl Traffic {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(Heard { sent: Instant::now(), bytes: 0 })))
    }

    pub fn heard(&self) -> Heard {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, sent: Instant, bytes: usize) {
        let mut heard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *heard = Heard { sent, bytes: heard.bytes.wrapping_add(bytes) };
    }
}

pub struct Stream {
    pub socket: sys::Socket,
    tls: Option<ClientConnection>,
    traffic: Arc<Traffic>,
    sent: Instant,
    /// The memory that the answer to the latest request has taken so far.
    answer_size: usize,
}

/// Whether one attempt to log in is to ask for TLS.
pub struct Encryption<'a> {
    address: &'a Address,
    pub is_wanted: bool,
    was_tried: Cell<bool>,
}

/// Connects and has `log_in` do the rest. With `sslmode=prefer`, a login that breaks down over TLS
/// is tried again in plain text.
pub fn connect<T>(
    address: &Address,
    traffic: &Arc<Traffic>,
    log_in: impl Fn(Stream, &Encryption) -> Answer<T>,
) -> Answer<T> {
    let mode = address.tls.mode();
    let attempt = |encryption: &Encryption| log_in(Stream::open(address, traffic)?, encryption);
    let first = Encryption::new(address, mode != Mode::Disable && address.socket.is_none());
    match attempt(&first) {
        Err(Fault::Broken(over_tls)) if mode == Mode::Prefer && first.was_tried.get() => {
            attempt(&Encryption::new(address, false)).map_err(|plain| {
                if plain.to_string() == over_tls.to_string() {
                    return plain;
                }
                Fault::broken(format_args!("{over_tls} (and without TLS: {plain})"))
            })
        }
        Err(fault) if mode == Mode::Disable && asks_for_tls(&fault) => Err(Fault::broken(
            format_args!("{fault}: if it insists on TLS, take sslmode=disable out of the URL"),
        )),
        result => result,
    }
}

fn asks_for_tls(fault: &Fault) -> bool {
    let text = fault.to_string();
    ["no encryption", "SSL off", "insecure", "Access denied"]
        .iter()
        .any(|words| text.contains(words))
}

impl<'a> Encryption<'a> {
    fn new(address: &'a Address, is_wanted: bool) -> Self {
        Self { address, is_wanted, was_tried: Cell::new(false) }
    }

    /// The server has said that it has no TLS.
    pub fn do_without(&self) -> Answer<()> {
        if self.address.tls.mode() == Mode::Prefer {
            return Ok(());
        }
        Err(Fault::broken("the server does not offer TLS: turn it on, or write sslmode=disable"))
    }

    /// From here on, a failure may be the fault of TLS.
    pub fn begin(&self) {
        self.was_tried.set(true);
    }

    pub fn shake_hands(&self, stream: &mut Stream) -> Answer<()> {
        self.begin();
        let Address { tls: settings, host, timing, .. } = self.address;
        let mut connection = settings.connection(host)?;
        if settings.mode() == Mode::Prefer {
            // A handshake that stalls must leave time for the attempt in plain text.
            stream.limit_reads(timing.connect())?;
        }
        while connection.is_handshaking() {
            connection.complete_io(&mut &*stream.socket.get()).map_err(tls::explain)?;
        }
        stream.limit_reads(timing.failover_after)?;
        stream.tls = Some(connection);
        Ok(())
    }
}

impl Stream {
    pub fn open(address: &Address, traffic: &Arc<Traffic>) -> io::Result<Self> {
        let socket = reach(address)?;
        socket.get().set_write_timeout(Some(address.timing.failover_after))?;
        let (traffic, sent) = (traffic.clone(), Instant::now());
        let stream = Self { socket, tls: None, traffic, sent, answer_size: 0 };
        stream.limit_reads(address.timing.failover_after)?;
        Ok(stream)
    }

    /// A read that has to wait longer fails with [`io::ErrorKind::WouldBlock`].
    pub fn limit_reads(&self, limit: Duration) -> io::Result<()> {
        self.socket.get().set_read_timeout(Some(limit))
    }

    /// Adds to the size of the answer. A server that never ends one must not use up the memory.
    pub fn count(&mut self, bytes: usize) -> io::Result<()> {
        self.answer_size = self.answer_size.saturating_add(bytes);
        if self.answer_size > LARGEST_ANSWER {
            return Err(io::Error::other("the server's answer is too long"));
        }
        Ok(())
    }

    /// Counts a row, whose cells take more room here than they did on the way.
    pub fn admit(&mut self, row: Vec<Value>) -> io::Result<Vec<Value>> {
        self.count(size_of_val(&row) + row.capacity() * size_of::<Value>())?;
        Ok(row)
    }

    /// The server's, if the stream is encrypted.
    pub fn certificate(&self) -> Option<&CertificateDer<'static>> {
        self.tls.as_ref()?.peer_certificates()?.first()
    }
}

fn reach(address: &Address) -> io::Result<sys::Socket> {
    #[cfg(any(test, fuzzing))]
    if super::playback::is_on() {
        return sys::Socket::new(socket2::Domain::IPV4);
    }
    if let Some(path) = address.socket_path() {
        let path = SockAddr::unix(path)?;
        let socket = sys::Socket::new(path.domain())?;
        socket.get().connect(&path)?;
        return Ok(socket);
    }
    let connect = |host: SocketAddr| {
        let host = SockAddr::from(host);
        let socket = sys::Socket::new(host.domain())?;
        socket.get().connect_timeout(&host, address.timing.connect())?;
        socket.get().set_tcp_nodelay(true)?;
        Ok(socket)
    };
    let mut reached = Err(io::Error::other("the host has no address"));
    for host in address.look_up_host()? {
        reached = connect(host);
        if reached.is_ok() {
            break;
        }
    }
    reached
}

impl Read for Stream {
    /// The end of the stream is an error, since a server never has the last word.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(any(test, fuzzing))]
        if super::playback::is_on() {
            return super::playback::read(buffer);
        }
        loop {
            let mut socket = &*self.socket.get();
            let read = match &mut self.tls {
                Some(tls) => rustls::Stream::new(tls, &mut socket).read(buffer),
                None => socket.read(buffer),
            };
            match read {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(count) => {
                    self.traffic.note(self.sent, count);
                    self.count(count)?;
                    return Ok(count);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                // This is how Windows reports the limit.
                Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                    return Err(io::ErrorKind::WouldBlock.into());
                }
                Err(error) => return Err(error),
            }
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.sent, self.answer_size) = (Instant::now(), 0);
        #[cfg(any(test, fuzzing))]
        if super::playback::is_on() {
            return Ok(bytes.len());
        }
        let mut socket = &*self.socket.get();
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut socket).write(bytes),
            None => socket.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut &*self.socket.get()).flush(),
            None => Ok(()),
        }
    }
}

//! One connection, and the thread that owns it.
//!
//! Every request runs on that thread. So the caller can stop waiting, whatever the driver is stuck
//! in; a dead socket's `SIGPIPE` reaches nobody; and a forked child, which does not have the
//! thread, cannot say goodbye to the server on its parent's behalf. Between requests the thread
//! sends heartbeats, however busy the work is.
//!
//! When the network drops everything, the holder gives up after [`PATIENCE`] and [`LAST_CALL`], and
//! the server only after [`SERVER_PATIENCE`](super::server::SERVER_PATIENCE). The difference is the
//! time that the work has to stop.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::address::Address;
use super::server::{
    Answer, Dialect, Fault, SERVER_PATIENCE, STATEMENT_TIME, Server, SessionId, Timing,
};
use crate::sys::{self, Process};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long the server may stay silent.
const PATIENCE: Duration = Duration::from_secs(10);
/// The silence may have been our own, in a process that was stopped: so it is asked once more.
const LAST_CALL: Duration = Duration::from_secs(1);

type Request = Box<dyn FnOnce(&mut dyn Server, &Health) + Send>;

pub struct Link {
    /// The URL without its password.
    pub place: String,
    pub session: SessionId,
    dialect: &'static Dialect,
    database: String,
    process: Process,
    health: Arc<Health>,
    thread: Option<(Sender<Request>, JoinHandle<()>)>,
}

struct Health {
    /// When the latest heartbeat that was answered set out.
    heard: Mutex<Instant>,
    /// Why the session counts as over. There is no way back.
    ended: OnceLock<Fault>,
}

impl Link {
    pub fn open(dialect: &'static Dialect, address: &Address) -> Answer<Self> {
        let health = Arc::new(Health { heard: Mutex::new(Instant::now()), ended: OnceLock::new() });
        let (requests, inbox) = mpsc::channel();
        let (greet, greeting) = mpsc::channel();
        let (target, shared) = (address.clone(), health.clone());
        let thread = sys::spawn_without_signals(move || match connect(dialect, &target) {
            Ok((server, session, database)) => {
                let _ = greet.send(Ok((session, database)));
                serve(server, session, &inbox, &shared);
            }
            Err(fault) => drop(greet.send(Err(fault))),
        });
        let thread = Some((requests, thread?));
        let (session, database) = health.receive(&greeting, PATIENCE)?;
        let (place, process) = (address.to_string(), Process::current());
        Ok(Self { place, session, dialect, database, process, health, thread })
    }

    /// False in a forked child, where every request fails.
    pub fn is_ours(&self) -> bool {
        self.process == Process::current()
    }

    pub fn timing(&self) -> Timing {
        Timing { failover_after: SERVER_PATIENCE, patience: PATIENCE, statement: STATEMENT_TIME }
    }

    pub fn key_of(&self, name: &str) -> String {
        (self.dialect.key_of)(&self.database, name)
    }

    /// Has the thread make `request`, and waits for the answer.
    pub fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut dyn Server) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        self.ask_within(PATIENCE, |server, _| request(server))
    }

    /// Has the thread make `request`, and does not wait. Requests are made in the order given.
    pub fn post<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut dyn Server) -> Answer<T> + Send + 'static,
    ) -> Answer<Receiver<Answer<T>>> {
        self.send(|server, _| request(server))
    }

    /// Makes sure, at the cost of a round trip, that the session lives, and its lock with it.
    pub fn confirm(&self) -> Answer<()> {
        self.confirm_within(PATIENCE)
    }

    /// Like [`confirm`](Self::confirm), but content with a recent heartbeat.
    pub fn is_alive(&self) -> bool {
        if self.requests().is_err() {
            return false;
        }
        let heard = *self.health.heard.lock().unwrap_or_else(PoisonError::into_inner);
        heard.elapsed() < PATIENCE || self.confirm_within(LAST_CALL).is_ok()
    }

    fn confirm_within(&self, limit: Duration) -> Answer<()> {
        let session = self.session;
        self.ask_within(limit, move |server, health| health.beat(server, session))
    }

    fn ask_within<T: Send + 'static>(
        &self,
        limit: Duration,
        request: impl FnOnce(&mut dyn Server, &Health) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        self.health.receive(&self.send(request)?, limit)
    }

    fn send<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut dyn Server, &Health) -> Answer<T> + Send + 'static,
    ) -> Answer<Receiver<Answer<T>>> {
        let (reply, answer) = mpsc::channel();
        // If the thread has ended, the request is dropped, and `receive` tells why.
        let _ = self.requests()?.send(Box::new(move |server, health| {
            let _ = reply.send(match request(server, health) {
                Err(broken @ Fault::Broken(_)) => Err(health.end(broken)),
                answer => answer,
            });
        }));
        Ok(answer)
    }

    fn requests(&self) -> Answer<&Sender<Request>> {
        let (requests, _) = (self.thread.as_ref())
            .filter(|_| self.is_ours())
            .ok_or_else(|| Fault::broken("its connection belongs to the parent process"))?;
        self.health.ended.get().map_or(Ok(requests), |fault| Err(fault.clone()))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let Some((requests, thread)) = self.thread.take() else { return };
        if !self.is_ours() {
            // The channel may have been in use at the fork, by a thread that does not exist here.
            return std::mem::forget((requests, thread));
        }
        // An idle thread says goodbye at once. One that waits for a silent server is left to it.
        let (reply, answer) = mpsc::channel();
        let _ = requests.send(Box::new(move |_, _| _ = reply.send(())));
        drop(requests);
        if answer.recv_timeout(LAST_CALL).is_ok() {
            let _ = thread.join();
        }
    }
}

impl Health {
    /// Waits a heartbeat at a time, so that a pause of this process is not blamed on the server.
    fn receive<T>(&self, answer: &Receiver<Answer<T>>, limit: Duration) -> Answer<T> {
        for _ in 0..limit.div_duration_f32(HEARTBEAT) as u32 {
            match answer.recv_timeout(HEARTBEAT) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(self.end(Fault::broken("the driver failed")));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Err(self.end(Fault::broken(format_args!(
            "the server did not answer for {}s",
            PATIENCE.as_secs()
        ))))
    }

    /// Only its own session can release a lock, so the same session means the same lock.
    fn beat(&self, server: &mut dyn Server, session: SessionId) -> Answer<()> {
        let sent = Instant::now();
        // One failure may be a cancelled statement. Two are not.
        let heartbeat = match server.heartbeat() {
            Err(Fault::Failed(_)) => server.heartbeat().map_err(Fault::broken),
            heartbeat => heartbeat,
        };
        if heartbeat?.session != session {
            return Err(Fault::broken("a proxy moved the connection to another session"));
        }
        *self.heard.lock().unwrap_or_else(PoisonError::into_inner) = sent;
        Ok(())
    }

    fn end(&self, fault: Fault) -> Fault {
        self.ended.get_or_init(|| fault).clone()
    }
}

fn connect(dialect: &Dialect, address: &Address) -> Answer<(Box<dyn Server>, SessionId, String)> {
    let mut server = sys::open_unshared(|| (dialect.connect)(address))?;
    let (session, database) = (server.heartbeat()?.session, server.database()?);
    Ok((server, session, database))
}

/// The thread's life. It outlasts the holder's patience: should the network come back, or the
/// server turn writable again, the lock still covers work that has not stopped yet.
fn serve(
    mut server: Box<dyn Server>,
    session: SessionId,
    inbox: &Receiver<Request>,
    health: &Health,
) {
    loop {
        let request = inbox.recv_timeout(HEARTBEAT);
        if !server.socket().verify() {
            health.end(Fault::broken("its descriptor was closed"));
            // The driver would write its goodbye to whatever has that number now.
            return std::mem::forget(server);
        }
        match request {
            Ok(request) => request(&mut *server, health),
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                if let Err(fault) = health.beat(&mut *server, session) {
                    health.end(fault);
                }
            }
        }
    }
}

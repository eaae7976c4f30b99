//! One connection, and the thread that owns it.
//!
//! Every request runs on that thread. So the caller can stop waiting, whatever the connection is
//! stuck in; a dead socket's `SIGPIPE` reaches nobody; and a forked child, which does not have the
//! thread, cannot say goodbye to the server on its parent's behalf. The thread sends heartbeats
//! however busy the work is, and however many requests there are.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::address::Address;
use super::fault::{Answer, Fault};
use super::schema;
use super::server::{Dialect, Server, SessionId, heartbeat};
use super::stream::Traffic;
use super::timing::Timing;
use crate::Error;
use crate::sys::{self, Process};

type Request = Box<dyn FnOnce(&mut dyn Server) + Send>;
type Chore = Box<dyn Fn(&mut dyn Server) + Send + Sync>;

pub struct Link {
    /// The URL without its password.
    pub place: String,
    pub session: SessionId,
    pub dialect: &'static Dialect,
    address: Address,
    database: String,
    process: Process,
    health: Arc<Health>,
    thread: Option<(Sender<Request>, JoinHandle<()>)>,
}

struct Health {
    timing: Timing,
    traffic: Arc<Traffic>,
    /// Why the session counts as over. There is no way back.
    ended: OnceLock<Fault>,
    chore: OnceLock<Chore>,
}

impl Link {
    pub fn open(dialect: &'static Dialect, address: &Address) -> Answer<Self> {
        let timing = address.timing;
        let (ended, chore) = Default::default();
        let health = Arc::new(Health { timing, traffic: Traffic::new(), ended, chore });
        let (requests, inbox) = mpsc::channel();
        let (greet, greeting) = mpsc::channel();
        let (target, shared) = (address.clone(), health.clone());
        let thread = sys::spawn_without_signals(move || {
            match (dialect.connect)(&target, &shared.traffic) {
                Ok(server) => {
                    let _ = greet.send(Ok((server.session(), server.database().to_owned())));
                    serve(server, &inbox, &shared);
                }
                Err(fault) => drop(greet.send(Err(fault))),
            }
        })?;
        let (session, database) = health.receive(&greeting, timing.patience)?;
        Ok(Self {
            place: address.to_string(),
            session,
            dialect,
            address: address.clone(),
            database,
            process: Process::current(),
            health,
            thread: Some((requests, thread)),
        })
    }

    pub fn open_another(&self) -> Answer<Self> {
        Self::open(self.dialect, &self.address)
    }

    /// False in a forked child, where every request fails.
    pub fn is_ours(&self) -> bool {
        self.process == Process::current()
    }

    pub fn timing(&self) -> Timing {
        self.health.timing
    }

    pub fn key_of(&self, name: &str) -> String {
        (self.dialect.key_of)(&self.database, name)
    }

    /// Has the thread make `request`, and waits for the answer.
    pub fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut dyn Server) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let timing = self.timing();
        self.health.receive(&self.post(request)?, timing.patience + timing.last_call())
    }

    /// Has the thread make `request`, and does not wait. Requests are made in the order given.
    pub fn post<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut dyn Server) -> Answer<T> + Send + 'static,
    ) -> Answer<Receiver<Answer<T>>> {
        let requests = self.requests()?;
        let (reply, answer) = mpsc::channel();
        let health = self.health.clone();
        // If the thread has ended, the request is dropped, and `receive` tells why.
        let _ = requests.send(Box::new(move |server| {
            let _ = reply.send(match health.check().and_then(|()| request(server)) {
                Err(broken @ Fault::Broken(_)) => Err(health.end(broken)),
                answer => answer,
            });
        }));
        Ok(answer)
    }

    /// Has the thread call `chore` after each heartbeat. A link has one chore at most.
    pub fn repeat(&self, chore: impl Fn(&mut dyn Server) + Send + Sync + 'static) {
        let _ = self.health.chore.set(Box::new(chore));
    }

    pub fn error(&self, action: &str, fault: &Fault) -> Error {
        error(action, &self.place, fault)
    }

    /// Whether the session lives, and its lock with it, by a recent answer of the server's.
    pub fn is_alive(&self) -> bool {
        if self.requests().is_err() {
            return false;
        }
        let timing = self.timing();
        if self.health.traffic.heard().sent.elapsed() < timing.patience {
            return true;
        }
        let answer = self.post(heartbeat);
        answer.and_then(|answer| self.health.receive(&answer, timing.last_call())).is_ok()
    }

    fn requests(&self) -> Answer<&Sender<Request>> {
        match &self.thread {
            Some((requests, _)) if self.is_ours() => self.health.check().map(|()| requests),
            _ => Err(Fault::broken("its connection belongs to the parent process")),
        }
    }

    /// A session that is stuck in a statement, as on a full disk, does not see its connection
    /// close, and keeps its lock. Another session has to end it.
    fn end_stuck_session(&self) {
        let (dialect, address, session) = (self.dialect, self.address.clone(), self.session);
        let end = move || {
            let mut server = (dialect.connect)(&address, &Traffic::new())?;
            // After a restart, the number may be another session's.
            if server.stuck_sessions(address.timing.patience)?.contains(&session) {
                server.end_session(session)?;
            }
            Answer::Ok(())
        };
        let (reply, answer) = mpsc::channel();
        let _ = sys::spawn_without_signals(move || drop(reply.send(end())));
        let _ = answer.recv_timeout(self.timing().statement);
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
        let _ = requests.send(Box::new(move |_| _ = reply.send(())));
        drop(requests);
        let has_ended = self.health.check().is_err();
        let limit = if has_ended { self.timing().heartbeat() } else { self.timing().last_call() };
        match answer.recv_timeout(limit) {
            Err(RecvTimeoutError::Timeout) if has_ended => self.end_stuck_session(),
            Err(RecvTimeoutError::Timeout) => {}
            _ => drop(thread.join()),
        }
    }
}

impl Health {
    /// Waits until the server has been silent for `limit`. That is counted a heartbeat at a time,
    /// so that a pause of this process is not blamed on the server.
    fn receive<T>(&self, answer: &Receiver<Answer<T>>, limit: Duration) -> Answer<T> {
        let (mut heard, mut silence) = (self.traffic.heard(), Duration::ZERO);
        while silence < limit {
            match answer.recv_timeout(self.timing.heartbeat()) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(self.end(Fault::broken("the connection's thread failed")));
                }
                Err(RecvTimeoutError::Timeout) => silence += self.timing.heartbeat(),
            }
            let latest = self.traffic.heard();
            if latest != heard {
                (heard, silence) = (latest, Duration::ZERO);
            }
        }
        let patience = self.timing.patience;
        Err(self.end(Fault::broken(format_args!("the server did not answer for {patience:.0?}"))))
    }

    fn check(&self) -> Answer<()> {
        self.ended.get().map_or(Ok(()), |fault| Err(fault.clone()))
    }

    fn end(&self, fault: Fault) -> Fault {
        self.ended.get_or_init(|| fault).clone()
    }
}

pub fn error(action: &str, place: impl std::fmt::Display, fault: &Fault) -> Error {
    Error::store(action, place, schema::with_cure(fault)).with_os_error(fault.raw_os_error())
}

/// The thread's life. It outlasts the holder's patience: should the network come back, or the
/// server turn writable again, the lock still covers work that has not stopped yet.
fn serve(mut server: Box<dyn Server>, inbox: &Receiver<Request>, health: &Health) {
    let interval = health.timing.heartbeat();
    let mut last_heartbeat = Instant::now();
    loop {
        let request = inbox.recv_timeout(interval.saturating_sub(last_heartbeat.elapsed()));
        if !server.socket().verify() {
            health.end(Fault::broken("its descriptor was closed"));
            // The goodbye would be written to whatever has that number now.
            return std::mem::forget(server);
        }
        match request {
            Ok(request) => request(&mut *server),
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {}
        }
        if last_heartbeat.elapsed() >= interval {
            if let Err(fault) = heartbeat(&mut *server) {
                health.end(fault);
            }
            if let Some(chore) = health.chore.get() {
                chore(&mut *server);
            }
            last_heartbeat = Instant::now();
        }
    }
}

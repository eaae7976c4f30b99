//! Letting a daemon's forked children keep its lock.
//!
//! A child has no thread to use the connection with, but its copy of the socket keeps the session
//! alive after the parent has gone. That is enough for PostgreSQL. MySQL ends a silent session, so
//! its limit is lifted for as long as there are children. That happens before the fork, since the
//! parent may leave by `_exit` right after it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::fault::Answer;
use super::link::Link;
use super::server::{LimitSilence, Server};
use super::statement::Statement;
use super::timing::Timing;
use crate::sys::{self, Children, mutex};

/// How long a forked child is given to reach its `exec`.
const EXEC_TIME: Duration = Duration::from_millis(20);
/// How long a child that adopts the run waits for its parent to exit.
const EXIT_TIME: Duration = Duration::from_secs(1);

pub struct Inheritors {
    link: Arc<Link>,
    shared: Arc<Shared>,
    _before_fork: Option<Action>,
}

type Action = Arc<dyn Fn() + Send + Sync>;

/// With the link's thread, and with any thread that forks.
struct Shared(Mutex<State>);

struct State {
    children: Children,
    /// Set while the server's limit is lifted.
    last_fork: Option<Instant>,
}

impl Shared {
    /// A child must not find the mutex taken.
    fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        sys::without_forks(|| action(&mut mutex::lock(&self.0)))
    }
}

impl Inheritors {
    pub fn from_now_on(link: &Arc<Link>) -> Answer<Self> {
        let children = link.ask(|server| Ok(Children::keeping(server.socket())))??;
        let shared = Arc::new(Shared(Mutex::new(State { children, last_fork: None })));
        let before_fork = link.dialect.limit_silence.map(|sql| lift_at_forks(link, &shared, sql));
        Ok(Self { link: link.clone(), shared, _before_fork: before_fork })
    }

    /// Whether this is the parent, and a child has the socket.
    pub fn exist(&self) -> bool {
        self.link.is_ours() && !self.shared.with(|state| state.children.are_gone(EXEC_TIME))
    }

    /// If they [`exist`](Self::exist), has the session last as long as they do.
    pub fn leave_session_to_any(&self) -> bool {
        let leave = |server: &mut dyn Server| {
            server.leave_open();
            Ok(())
        };
        self.exist() && self.link.ask(leave).is_ok()
    }

    pub fn include_this_process(&self) -> bool {
        !self.link.is_ours() && self.shared.with(|state| state.children.has_socket())
    }

    /// In a child: whether it has the socket, and the parent has gone or goes in a moment.
    pub fn outlive_parent(&self) -> bool {
        self.include_this_process()
            && mutex::lock(&self.shared.0).children.outlive_parent(EXIT_TIME)
    }

    /// In a child. To close its own copy would not do, since other children may have one.
    pub fn end_session(&self) {
        self.shared.with(|state| state.children.hang_up());
    }
}

/// Has each fork lift the server's limit for as long as the answer is kept, and each heartbeat see
/// whether the limit can be restored.
fn lift_at_forks(link: &Arc<Link>, shared: &Arc<Shared>, limit_silence: LimitSilence) -> Action {
    let (timing, weak) = (link.timing(), Arc::downgrade(shared));
    let usual = limit_silence(Some(timing.failover_after));
    link.repeat(move |server| {
        if let Some(shared) = weak.upgrade() {
            restore_limit(&shared, server, &usual, timing);
        }
    });
    let (shared, link) = (shared.clone(), link.clone());
    let lift: Action = Arc::new(move || lift_limit(&shared, &link, limit_silence(None)));
    sys::before_each_fork(Arc::downgrade(&lift));
    lift
}

/// A server that does not answer holds the fork up for one heartbeat.
fn lift_limit(shared: &Shared, link: &Link, lifted: Statement) {
    if !link.is_ours() || shared.with(|state| state.last_fork.replace(Instant::now())).is_some() {
        return;
    }
    if let Ok(answer) = link.post(move |server| server.run(lifted)) {
        let _ = answer.recv_timeout(link.timing().heartbeat());
    }
}

/// A fork that was announced a moment ago may not have been made yet.
fn restore_limit(shared: &Shared, server: &mut dyn Server, usual: &Statement, timing: Timing) {
    let is_needless = shared.with(|State { children, last_fork }| {
        let is_over = |fork: &mut Instant| {
            fork.elapsed() > 2 * timing.heartbeat() && children.are_gone(Duration::ZERO)
        };
        last_fork.take_if(is_over).is_some()
    });
    if is_needless {
        let _ = server.run(usual.clone());
    }
}

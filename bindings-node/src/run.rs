//! JavaScript's end of a run. Whatever may block is an order to the run's own thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, Sender};

use joblock::host::{self, Outcome, Scope};
use joblock::{Handle, Lock};
use napi::Env;
use napi::bindgen_prelude::Object;
use napi_derive::napi;

use crate::answer::Reply;
use crate::holder::{self, Board, Order};
use crate::options::Given;
use crate::{departure, threads};

#[napi]
pub const DEFERRED_WORK: &str = host::DEFERRED_WORK;
#[napi]
pub const EXIT_IN_SIGNAL_HANDLER: &str = host::EXIT_IN_SIGNAL_HANDLER;
#[napi]
pub const EXIT_OF_OTHER_WORK: &str = host::EXIT_OF_OTHER_WORK;

/// Why some work has failed.
#[napi(object, object_to_js = false)]
pub struct Failure {
    pub class: Option<String>,
    pub message: String,
    pub trace: Option<String>,
}

impl Failure {
    fn tell(self, run: &Handle) {
        if let Some(trace) = self.trace {
            run.keep_output(trace.as_bytes());
        }
        run.fail_with(&[match self.class {
            Some(class) => Outcome::thrown(&class, &self.message),
            None => Outcome::Error(self.message),
        }]);
    }
}

#[napi]
pub struct Run {
    orders: Sender<Order>,
    inbox: Option<Receiver<Order>>,
    board: Arc<Board>,
}

#[napi]
impl Run {
    #[napi(constructor)]
    pub fn new() -> Self {
        let (orders, inbox) = mpsc::channel();
        Self { orders, inbox: Some(inbox), board: Arc::default() }
    }

    /// Asks for the lock for a `task`, or with none for the life of the process.
    #[napi]
    pub fn acquire<'env>(
        &mut self,
        env: &'env Env,
        name: String,
        given: Given,
        task: Option<i64>,
    ) -> napi::Result<Object<'env>> {
        let inbox = self.inbox.take().ok_or(napi::Error::from_reason("a run is asked for once"))?;
        let scope = task.map_or_else(Scope::process, |id| Scope::task(id.unsigned_abs(), true));
        let (reply, promise) = Reply::new(env)?;
        let board = self.board.clone();
        threads::spawn(move || {
            let mut won = None;
            reply.send(|| {
                let (lock, answer) = holder::acquire(&name, given, scope, task.is_none(), &board)?;
                won = lock;
                Ok(answer)
            });
            if let Some(lock) = won {
                holder::serve(lock, &inbox, &board);
            }
            board.is_done.store(true, SeqCst);
        })?;
        departure::register(self.orders.clone(), self.board.clone());
        Ok(promise)
    }

    #[napi]
    pub fn give_up(&self) {
        self.board.is_given_up.store(true, SeqCst);
    }

    /// From now on, the run cannot be taken back.
    #[napi]
    pub fn begin(&self) {
        self.board.has_begun.store(true, SeqCst);
    }

    #[napi]
    pub fn retract<'env>(&self, env: &'env Env) -> napi::Result<Object<'env>> {
        self.ask_last(env, |lock| {
            lock.retract();
            Ok(())
        })
    }

    #[napi]
    pub fn end<'env>(
        &self,
        env: &'env Env,
        failure: Option<Failure>,
    ) -> napi::Result<Object<'env>> {
        self.ask_last(env, |lock| {
            let Some(failure) = failure else { return lock.finish() };
            failure.tell(&lock.handle());
            lock.abort(&[]);
            Ok(())
        })
    }

    #[napi]
    pub fn fail<'env>(&self, env: &'env Env, failure: Failure) -> napi::Result<Object<'env>> {
        self.ask(env, |lock| {
            failure.tell(&lock.handle());
            Ok(())
        })
    }

    #[napi]
    pub fn checkpoint<'env>(&self, env: &'env Env) -> napi::Result<Object<'env>> {
        self.ask(env, |lock| {
            lock.handle().checkpoint();
            Ok(())
        })
    }

    /// Says how the exit that is under way ends the work.
    #[napi]
    pub fn exit(&self, code: i64, failure: Option<Failure>) {
        self.board.has_ending.store(true, SeqCst);
        let _ = self.orders.send(Box::new(move |lock| {
            let run = lock.handle();
            if let Some(failure) = failure {
                failure.tell(&run);
            }
            run.end_at_exit(code);
        }));
    }

    #[napi]
    pub fn held(&self) -> bool {
        self.board.handle.get().is_some_and(|run| match run.is_remote() {
            true => run.is_under_way() && !self.board.is_lost.load(SeqCst),
            false => run.held(),
        })
    }

    #[napi]
    pub fn stop_requested(&self) -> bool {
        self.board.asks_for_stop.store(true, SeqCst);
        self.board.handle.get().is_some_and(|run| match run.is_remote() {
            true => self.board.is_stopped.load(SeqCst),
            false => run.stop_requested(),
        })
    }

    /// False if `fail_open` let the work run unlocked.
    #[napi]
    pub fn is_locked(&self) -> bool {
        self.board.handle.get().is_some_and(Handle::is_locked)
    }

    #[napi]
    pub fn is_under_way(&self) -> bool {
        self.board.handle.get().is_some_and(Handle::is_under_way)
    }

    #[napi]
    pub fn run_number(&self) -> Option<f64> {
        Some(self.board.handle.get()?.run_number()? as f64)
    }

    #[napi]
    pub fn slot(&self) -> Option<u32> {
        self.board.handle.get().map(Handle::slot)
    }
}

impl Run {
    fn ask_last<'env>(
        &self,
        env: &'env Env,
        action: impl FnOnce(&Lock) -> joblock::Result<()> + Send + 'static,
    ) -> napi::Result<Object<'env>> {
        let board = self.board.clone();
        self.ask(env, move |lock| {
            board.has_last_order.store(true, SeqCst);
            action(lock)
        })
    }

    fn ask<'env>(
        &self,
        env: &'env Env,
        action: impl FnOnce(&Lock) -> joblock::Result<()> + Send + 'static,
    ) -> napi::Result<Object<'env>> {
        let (reply, promise) = Reply::new(env)?;
        let _ = self.orders.send(Box::new(|lock| reply.send(|| Ok(action(lock)?.into()))));
        Ok(promise)
    }
}

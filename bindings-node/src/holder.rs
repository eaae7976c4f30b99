//! The thread that asks for a run's lock, and then carries out JavaScript's orders in turn.

use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use joblock::host::{self, Request, Scope};
use joblock::{Attempt, Handle, Lock};
use serde_json::{Value, json};

use crate::answer::{self, Problem};
use crate::options::Given;

const POLLING_INTERVAL: Duration = Duration::from_millis(250);

pub type Order = Box<dyn FnOnce(&Lock) + Send>;

/// What JavaScript and the holder's thread can tell each other without waiting.
#[derive(Default)]
pub struct Board {
    pub is_given_up: AtomicBool,
    /// Set once the lock is won.
    pub handle: OnceLock<Handle>,
    pub has_begun: AtomicBool,
    /// Whether an exit has said how the work ends.
    pub has_ending: AtomicBool,
    pub asks_for_stop: AtomicBool,
    /// The latest answers of a store that is too far away to ask on the event loop.
    pub is_lost: AtomicBool,
    pub is_stopped: AtomicBool,
    pub has_last_order: AtomicBool,
    /// Set when the thread has finished with the run.
    pub is_done: AtomicBool,
}

/// Answers the lock if it is won, and what to tell JavaScript. That is null if it gave up.
pub fn acquire(
    name: &str,
    given: Given,
    scope: Scope,
    is_instance: bool,
    board: &Board,
) -> Result<(Option<Lock>, Value), Problem> {
    let mut request = Request::new(name, &given.read(|_| true)?, scope)?;
    while !board.is_given_up.load(SeqCst) {
        match request.step()? {
            None => request.sleep()?,
            Some(Attempt::Won(lock)) => {
                board.handle.get_or_init(|| lock.handle());
                return Ok((Some(lock), json!("won")));
            }
            Some(Attempt::Busy(status)) => {
                if is_instance {
                    host::warn_of_refusal(&status);
                }
                return Ok((None, answer::status(&status)));
            }
        }
    }
    Ok((None, Value::Null))
}

/// Returns when an order has ended the run, or no more can come.
pub fn serve(lock: Lock, orders: &Receiver<Order>, board: &Board) {
    let run = lock.handle();
    // To drop the guard would record the run as complete.
    let lock = ManuallyDrop::new(lock);
    while !board.has_last_order.load(SeqCst) {
        let order = match run.is_remote() {
            true => orders.recv_timeout(POLLING_INTERVAL),
            false => orders.recv().map_err(RecvTimeoutError::from),
        };
        match order {
            Ok(order) => order(&lock),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if run.is_remote() {
            poll(&run, board);
        }
    }
    drop(ManuallyDrop::into_inner(lock));
}

fn poll(run: &Handle, board: &Board) {
    if board.asks_for_stop.load(SeqCst) && run.stop_requested() {
        board.is_stopped.store(true, SeqCst);
    }
    board.is_lost.store(!run.held(), SeqCst);
}

//! The runs of a thread that is leaving: the main thread at an exit, or a worker however it ends.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Sender};

use joblock::host::Outcome;
use napi::Env;
use napi_derive::napi;

use crate::holder::{Board, Order};

const TERMINATED: &str = "its worker thread was terminated";

thread_local! {
    static RUNS: RefCell<Vec<(Sender<Order>, Arc<Board>)>> = const { RefCell::new(Vec::new()) };
}

pub fn register(orders: Sender<Order>, board: Arc<Board>) {
    RUNS.with_borrow_mut(|runs| {
        runs.retain(|(_, board)| !board.is_done.load(SeqCst));
        runs.push((orders, board));
    });
}

/// Gives up every wait, takes back each run that has not begun, and waits for all earlier orders.
/// The other runs keep their locks, and the core's exit handler records them.
#[napi]
pub fn settle() {
    tell_all(|_, _| {});
}

/// `worker.terminate()` lets no more JavaScript run, so only this hook can end the worker's runs.
#[napi]
pub fn release_with_worker(env: &Env) -> napi::Result<()> {
    let end = |lock: &joblock::Lock, board: &Board| match board.has_ending.load(SeqCst) {
        true => lock.abort(&[]),
        false => lock.abort(&[Outcome::Error(TERMINATED.into())]),
    };
    env.add_env_cleanup_hook((), move |()| tell_all(end)).map(drop)
}

fn tell_all(if_begun: fn(&joblock::Lock, &Board)) {
    let runs = RUNS.with_borrow(Vec::clone);
    // Each order has a sender, which goes when the order is carried out or its thread is done.
    let (waiting, all_done) = mpsc::channel::<()>();
    for (orders, board) in runs {
        board.is_given_up.store(true, SeqCst);
        let waiting = waiting.clone();
        let _ = orders.send(Box::new(move |lock| {
            match board.has_begun.load(SeqCst) {
                true => if_begun(lock, &board),
                false => lock.retract(),
            }
            drop(waiting);
        }));
    }
    drop(waiting);
    let _ = all_done.recv();
}

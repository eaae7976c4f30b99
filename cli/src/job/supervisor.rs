//! The loop that sees a job to its end.

use std::time::{Duration, Instant};

use joblock::Lock;

use super::state::{Action, Ending, Limits, News, Order, State};
use super::watch::Watch;

/// A job's processes, as the platform has them.
pub trait Supervised {
    /// Sleeps until there is news, or `timeout` is over.
    fn wait(&mut self, timeout: Duration) -> News;

    fn send(&mut self, order: Order);

    /// Ends our helpers, and leaves alone whatever the job has left behind.
    fn finish(&mut self);
}

/// Waits while the run goes on and its job does not. The error is what has cut the wait short.
pub fn rest(
    processes: &mut impl Supervised,
    mut watch: Watch,
    delay: Duration,
) -> Result<(), Ending> {
    let start = Instant::now();
    loop {
        let mut news = processes.wait(delay.saturating_sub(start.elapsed()).min(watch.tick()));
        watch.add_news(&mut news, false);
        if news.lock_is_lost {
            return Err(Ending::LockLost);
        }
        if let Some(stop) = news.stop {
            return Err(Ending::Stopped { by: stop.by });
        }
        if let Some(arrival) = news.signals.iter().find(|arrival| arrival.asks_to_stop()) {
            return Err(Ending::Signalled(arrival.signal));
        }
        if start.elapsed() >= delay {
            return Ok(());
        }
    }
}

/// Returns when nothing needs the lock any more. The keeper, which has no lock to watch, ends a job
/// with this same loop.
pub fn supervise(
    processes: &mut impl Supervised,
    mut watch: Option<Watch>,
    limits: Limits,
) -> Ending {
    let start = Instant::now();
    let tick = watch.as_ref().map_or(Duration::MAX, Watch::tick);
    let mut state = State::new(limits);
    loop {
        let mut news = processes.wait(state.time_to_next_step(start.elapsed()).min(tick));
        if let Some(watch) = &mut watch {
            let job_has_ended = state.job_has_ended() || news.job_ended.is_some();
            watch.add_news(&mut news, job_has_ended);
        }
        for action in state.step(start.elapsed(), news) {
            match action {
                Action::Send(order) => processes.send(order),
                Action::Checkpoint => {
                    if let Some(watch) = &watch {
                        watch.write(Lock::checkpoint);
                    }
                }
                Action::Finish(ending) => {
                    processes.finish();
                    return ending;
                }
            }
        }
    }
}

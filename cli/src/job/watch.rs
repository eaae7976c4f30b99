//! The supervisor's dealings with the lock, none of which may make it wait for a server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use joblock::Lock;

use super::loan::{Loan, Progress};
use super::spawn_thread;
use super::state::{News, Stop, TICK};

/// How often a lock in a directory is asked for news, and a borrower for its checkpoint.
const SLOW_TICK: Duration = Duration::from_secs(1);

pub struct Watch<'a> {
    lock: Arc<Lock>,
    can_be_lost: bool,
    loan: Option<&'a mut Loan>,
    /// When a borrower's checkpoint was last looked for.
    followed: Instant,
    writes_under_way: Arc<AtomicUsize>,
    output_to_save: Box<dyn FnMut() -> Option<Vec<u8>>>,
}

impl<'a> Watch<'a> {
    pub fn new(lock: &Arc<Lock>, loan: Option<&'a mut Loan>) -> Self {
        Self {
            lock: lock.clone(),
            can_be_lost: lock.can_be_lost(),
            loan,
            followed: Instant::now(),
            writes_under_way: Arc::default(),
            output_to_save: Box::new(|| None),
        }
    }

    /// Has the job's output stored in mid-run, whenever `output` gives some.
    pub fn save_output_from(&mut self, output: impl FnMut() -> Option<Vec<u8>> + 'static) {
        self.output_to_save = Box::new(output);
    }

    /// Calls `write` on the lock: in a database, on a thread.
    pub fn write(&self, write: impl FnOnce(&Lock) + Clone + Send + 'static) {
        if !self.can_be_lost {
            return write(&self.lock);
        }
        let (lock, under_way) = (self.lock.clone(), self.writes_under_way.clone());
        let on_the_thread = write.clone();
        let write_and_count = move || {
            on_the_thread(&lock);
            under_way.fetch_sub(1, SeqCst);
        };
        self.writes_under_way.fetch_add(1, SeqCst);
        if spawn_thread(write_and_count).is_err() {
            self.writes_under_way.fetch_sub(1, SeqCst);
            write(&self.lock);
        }
    }

    pub(super) fn tick(&self) -> Duration {
        if self.can_be_lost { TICK } else { SLOW_TICK }
    }

    pub(super) fn add_news(&mut self, news: &mut News, job_has_ended: bool) {
        let may_be_lent = self.loan.is_some() && job_has_ended;
        // A question would wait for the write. That ends no later than the lock would be given up.
        if self.writes_under_way.load(SeqCst) > 0 {
            news.lock_is_lent = may_be_lent;
            return;
        }
        news.lock_is_lost =
            if self.can_be_lost { !self.lock.held() } else { self.lock.is_displaced() };
        news.lock_is_lent = may_be_lent && self.loan.as_mut().is_some_and(|loan| !loan.try_close());
        if news.job_ended.is_none()
            && let Some(stop) = self.lock.stop_request()
        {
            news.stop = Some(Stop { by: stop.by, kill_after: stop.kill_after });
        }
        if !job_has_ended && let Some(output) = (self.output_to_save)() {
            self.write(move |lock| lock.save_output(&output));
        }
        if let Some(loan) = self.loan.as_mut().filter(|_| self.followed.elapsed() >= SLOW_TICK) {
            self.followed = Instant::now();
            match loan.progress() {
                Some(Progress::Checkpoint) => self.write(Lock::checkpoint),
                Some(Progress::Failure(error)) => self.write(move |lock| lock.show_failure(&error)),
                None => {}
            }
        }
    }
}

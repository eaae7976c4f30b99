//! The job runs in our own process group: so a terminal, a pipeline and a supervisor's
//! `kill -9 -PGID` all treat it just as they would without us.

pub mod helper;
mod keeper;
mod probes;
pub mod process_table;
mod signals;
mod spawn;
mod tree;

use std::time::Duration;

use joblock::Lock;
use rustix::process::Pid;

use self::keeper::{Keeper, Report};
use self::probes::Probes;
use self::signals::Signals;
pub use self::signals::{die_of_ctrl_c, spawn_thread, stay_killable, survive_failed_writes};
use self::tree::Tree;
use super::state::{Arrival, News, Order, Reach};
use super::supervisor::{Supervised, supervise};
use super::{Job, Limits, StartError};

/// The job's processes and our helpers. While this exists, signals are caught and become news.
pub struct Processes {
    signals: Signals,
    tree: Tree,
    /// The job's parent, when that is not us. Only a parent knows that a pid is still the job's, so
    /// it sends the signals.
    keeper: Option<Keeper>,
    probes: Option<Probes>,
    /// What we know without waiting for it.
    first_news: Option<News>,
}

impl Processes {
    pub fn new() -> Self {
        let signals = Signals::catch();
        helper::plug_standard_streams();
        let tree = Tree::new();
        Self { signals, tree, keeper: None, probes: None, first_news: None }
    }

    /// Names a child of ours that is not part of the job.
    pub fn spare(&mut self, child: Pid) {
        self.tree.spare(child);
    }

    /// Answers the job's pid, unless its keeper died before it could tell.
    pub fn start(&mut self, job: Job, lock: &Lock) -> Result<Option<u32>, StartError> {
        self.tree.begin_anew();
        let descriptors = spawn::out_of_the_way(lock.descriptors()?);
        let pid = if let Some(timing) = lock.timing() {
            // Longer than the wrapper's patience with the server, and in time to end the job before
            // the server frees the lock.
            let silence = timing.failover_after / 2;
            let keeper =
                Keeper::start(job, descriptors, &self.signals, silence, Self::end_unwatched)?;
            let started = self.keeper.insert(keeper).wait_for_start();
            started.inspect_err(|_| self.finish())?
        } else {
            let pid = spawn::spawn(job, &descriptors, &self.signals, None)?;
            self.tree.set_job(pid);
            Some(pid)
        };
        // Even a terminal's signal may have come too early for the job.
        let early = |caught| Arrival { reach: Reach::Wrapper, ..probes::in_doubt(&caught) };
        let signals = self.signals.take().into_iter().map(early).collect::<Vec<_>>();
        if !signals.is_empty() {
            self.first_news = Some(News { signals, ..News::default() });
        }
        self.probes = Some(Probes::new());
        Ok(pid.map(|pid| pid.as_raw_pid().cast_unsigned()))
    }

    /// What a keeper does once its wrapper has gone.
    fn end_unwatched(tree: Tree, signals: Signals, limits: Limits) {
        let first_news = Some(News { unwatched: true, ..News::default() });
        let mut processes = Self { signals, tree, keeper: None, probes: None, first_news };
        supervise(&mut processes, None, Limits { time_limit: None, healthy_after: None, ..limits });
    }

    fn deaths(&mut self) -> News {
        let mut news = News::default();
        let reaped = self.tree.reap();
        news.job_ended = reaped.job;
        news.tree_is_gone = self.tree.has_gone();
        while let Some(report) = self.keeper.as_ref().and_then(Keeper::receive) {
            match report {
                Report::JobEnded(ending) => news.job_ended = Some(ending),
                Report::TreeIsGone => news.tree_is_gone = true,
            }
        }
        for (pid, status) in reaped.others {
            // Its children are ours now.
            news.unwatched |= self.keeper.take_if(|keeper| keeper.pid == pid).is_some();
            if let Some(probes) = &mut self.probes {
                probes.note_exit(pid, status);
            }
        }
        news
    }
}

impl Supervised for Processes {
    fn wait(&mut self, mut timeout: Duration) -> News {
        if let Some(news) = self.first_news.take() {
            return news;
        }
        if let Some(probes) = &mut self.probes {
            timeout = timeout.min(probes.start_when_due(&self.signals));
        }
        if let Some(keeper) = &self.keeper {
            keeper.send_heartbeat();
        }
        if !self.tree.may_have_gone() {
            self.signals.sleep(timeout, self.keeper.as_ref().map(Keeper::line));
        }

        // Deaths first: a signal that caused one is then sure to be in the same news.
        let mut news = self.deaths();
        let caught = self.signals.take();
        news.signals = match &mut self.probes {
            Some(probes) => probes.find_reach(&caught),
            None => caught.iter().map(probes::in_doubt).collect(),
        };
        news
    }

    fn send(&mut self, order: Order) {
        if let Order::Terminate(_) = order {
            // The tree has gone when we have no child left.
            self.probes = None;
        }
        match &self.keeper {
            Some(keeper) => keeper.send(order),
            None => self.tree.send(order),
        }
    }

    fn finish(&mut self) {
        self.probes = None;
        if let Some(keeper) = self.keeper.take() {
            keeper.dismiss();
        }
    }
}

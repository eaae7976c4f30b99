//! The options that every front end shares, and the rules for mixing them.

mod define;
pub mod spelling;
pub mod table;
mod value;

use std::sync::Arc;

use self::spelling::spelled;
pub use self::table::Options;
use super::name::MOST_SLOTS;
use super::period::Edges;
use super::zone::Zone;
use crate::{Error, Result};

impl Options {
    /// The defaults: never wait, never run unlocked.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives up a wait, with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled), once `cancel`
    /// answers true. It is asked on the waiting thread, several times a second.
    pub fn cancel_when(mut self, cancel: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.cancel = Some(Arc::new(cancel));
        self
    }

    /// For `joblock run --ignore-pause`. A program does not get to overrule an operator.
    #[doc(hidden)]
    pub fn ignore_pause(mut self) -> Self {
        self.ignores_pause = true;
        self
    }

    /// Whether nothing at all is to be stored, not even that the run was refused.
    pub(crate) fn only_locks(&self) -> bool {
        !self.wants_record()
    }

    pub(crate) fn writes_record(&self) -> bool {
        self.wants_record() && !self.is_shared()
    }

    /// The zone in which these edges are to be found.
    pub(crate) fn zone_for(&self, edges: &[Edges]) -> Result<Zone> {
        if let Some(name) = &self.zone {
            return Zone::named(name);
        }
        let zone = self.clock.zone()?;
        zone.check_against_cron(edges, self.clock.now())?;
        Ok(zone)
    }

    /// Refuses a period, a schedule or a zone that is mistyped.
    pub(crate) fn check_values(&self) -> Result<()> {
        self.once_per.as_ref().map(|period| period.edges()).transpose()?;
        self.schedule.as_ref().map(|schedule| schedule.edges()).transpose()?;
        self.zone.as_deref().map(Zone::named).transpose().map(drop)
    }

    /// Refuses the mixes that mean nothing for a run.
    pub(crate) fn check(&self) -> Result<()> {
        let (periodic, slots) = (self.once_per.is_some(), self.slot_count());
        let is_scheduled = self.schedule.iter().any(|it| !it.expressions().is_empty());
        let problem = match slots {
            0 => "[slots] must be at least 1",
            _ if slots > MOST_SLOTS => "[slots] must be at most 1,000",
            2.. if periodic => "[once_per] cannot be used with [slots]: a period has one run",
            2.. if self.is_shared() => "[slots] cannot be used with [shared], which has no limit",
            2.. if self.path.is_some() => "[slots] cannot be used with [path], which is one lock",
            2.. if self.key.is_some() => "[slots] cannot be used with [key], which is one lock",
            _ if periodic && self.is_shared() => {
                "[once_per] cannot be used with [shared]: it needs a record"
            }
            _ if periodic && self.only_locks() => "[once_per] cannot be used without a record",
            _ if !periodic && self.at.is_some() => "[at] picks a period, so it needs [once_per]",
            _ if !periodic && self.retries_failed() => "[retry_failed] needs [once_per]",
            _ if is_scheduled && !self.writes_record() => {
                "[schedule] needs a record, or every tick would be missed: a shared run has none"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(spelled(problem)))
    }
}

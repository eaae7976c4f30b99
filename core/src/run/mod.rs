//! One run of a job.
//!
//! An [`Acquisition`] waits for the lock, `start` decides under it whether the run begins, `refusal`
//! has the last word on one that does not, and `ending` records how it went.

mod acquisition;
mod cut_off;
pub mod declaration;
mod ending;
pub mod foresight;
mod job;
#[cfg(test)]
mod model_test;
pub mod own_error;
mod refusal;
#[cfg(test)]
mod simulation;
mod stall;
mod start;
mod state;
#[cfg(test)]
mod tests;

pub use self::acquisition::Acquisition;
pub use self::ending::end_abandoned;
pub use self::job::Job;
pub use self::state::{Outcome, Purpose, Run};

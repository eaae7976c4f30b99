//! Keep two runs of a job from overlapping, and record how each run ended.
//!
//! The kernel (or a database server) decides who holds a job's lock, so the lock ends with its
//! holder and there is never anything to clean up. The lock file says who holds it, or how the
//! last run ended, and [`status`] reads that without taking the lock.
//!
//! ```
//! use joblock::{Attempt, Options, State};
//!
//! # let directory = tempfile::tempdir()?;
//! let options = Options::new().store(directory.path());
//!
//! match joblock::with_lock("backup", &options, || "42".parse::<u32>())? {
//!     Attempt::Won(files) => println!("copied {} files", files?),
//!     Attempt::Busy(holder) => println!("{}", holder.busy_message()),
//! }
//!
//! assert_eq!(joblock::status("backup", &options)?.status, State::Complete);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | to hold the lock | use |
//! |---|---|
//! | while a closure runs | [`with_lock`] |
//! | until a guard is dropped | [`Lock::acquire`] |
//! | until the process ends | [`single_instance`], and [`adopt`] after daemonising |

#![deny(unsafe_code)]

mod api;
mod error;
#[doc(hidden)]
pub mod host;
mod model;
mod process;
mod run;
mod store;
#[allow(unsafe_code)]
mod sys;
mod text;
mod warning;

pub use api::acquire::with_lock;
pub use api::control::declare::declare;
pub use api::control::forget::forget;
pub use api::control::pause::{Pause, pause, pause_all, resume, resume_all};
pub use api::handle::{Handle, current};
pub use api::instance::{adopt, single_instance};
pub use api::lock::Lock;
pub use api::monitor::{history, output, status, status_of_each, statuses};
pub use error::{Error, ErrorKind, Result};
pub use jiff::Timestamp;
pub use model::attempt::Attempt;
pub use model::history::PastRun;
pub use model::options::Options;
pub use model::period::Period;
pub use model::record::{Record, State};
pub use model::schedule::Schedule;
pub use model::status::{Alert, Refusal, Status};
pub use warning::set_warning_handler;

/// The version of this library.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

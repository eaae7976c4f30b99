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

mod clock;
mod control;
mod error;
mod handle;
#[doc(hidden)]
pub mod host;
mod instance;
mod lock;
mod monitor;
mod mutex;
mod name;
mod options;
mod period;
mod process;
mod record;
mod request;
mod run;
mod side;
mod status;
mod store;
#[allow(unsafe_code)]
mod sys;
mod text;
mod warning;
mod wrapper;

pub use control::forget::forget;
pub use control::pause::{Pause, pause, pause_all, resume, resume_all};
pub use error::{Error, ErrorKind, Result};
pub use handle::{Handle, current};
pub use instance::{adopt, single_instance};
pub use jiff::Timestamp;
pub use lock::{Attempt, Lock, with_lock};
pub use monitor::{history, output, status, status_of_each, statuses};
pub use options::Options;
pub use period::Period;
pub use record::{Record, State};
pub use side::history::PastRun;
pub use status::{Alert, Refusal, Status};
pub use warning::set_warning_handler;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

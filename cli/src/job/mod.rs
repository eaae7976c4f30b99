//! The supervisor: it starts the job, and sees it to its end.
//!
//! [`supervise`] gathers news, [`State`](state::State) decides what to do, and the platform's [`Processes`] does it.

mod description;
mod loan;
mod state;
mod supervisor;
#[cfg(unix)]
mod unix;
mod watch;
#[cfg(windows)]
mod windows;

pub use self::description::{Job, StartError};
pub use self::loan::Loan;
pub use self::state::{Ending, Limits};
pub use self::supervisor::{rest, supervise};
#[cfg(unix)]
pub use self::unix::*;
pub use self::watch::Watch;
#[cfg(windows)]
pub use self::windows::*;

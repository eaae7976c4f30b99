//! The public calls: holding a lock, looking at jobs, and what an operator does.

pub mod acquire;
mod borrow;
pub mod control;
pub mod handle;
pub mod instance;
pub mod lock;
pub mod monitor;
pub mod own_wrapper;
pub mod per_host;
pub mod request;
pub mod slots;
pub mod watch;
pub mod wrapped;

//! The public calls: holding a lock, looking at jobs, and what an operator does.

pub mod control;
pub mod handle;
pub mod instance;
pub mod lock;
pub mod monitor;
pub mod request;

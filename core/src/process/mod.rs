//! The runs that this process has under way: who owns each, and what its exit does to them.

pub mod exit;
pub mod registry;
mod scope;

pub use self::scope::Scope;

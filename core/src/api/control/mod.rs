//! What an operator does to a job from outside its runs.

pub mod declare;
pub mod foresee;
pub mod forget;
pub mod pause;
pub mod stop;

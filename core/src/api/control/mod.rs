//! What an operator does to a job from outside its runs.

pub mod alert;
pub mod forget;
pub mod pause;
pub mod stop;

use crate::run::{Contest, Job, Purpose, Run};
use crate::{Attempt, Options, Result, store, sys};

/// Takes one slot's lock, to change what is stored.
fn take_to_maintain(name: &str, options: &Options) -> Result<Attempt<Run>> {
    let options = Options { slots: None, shared: None, once_per: None, ..options.clone() };
    let store = store::choose(&options)?;
    Contest::new(Job::in_store(name, options, store)?, Purpose::Maintain)?.run()
}

/// The person at the keyboard, as far as the environment tells, as `user@host`.
fn operator() -> String {
    let variables = ["SUDO_USER", "LOGNAME", "USER", "USERNAME"];
    let user =
        variables.iter().filter_map(|name| std::env::var(name).ok()).find(|it| !it.is_empty());
    let user = user.unwrap_or_else(sys::user);
    format!("{}@{}", &user[..user.floor_char_boundary(64)], sys::host_name())
}

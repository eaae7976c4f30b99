//! What a wrapper tells its job through the environment, and what the wrappers above it have told.

use std::env;
use std::ffi::OsString;

use joblock::Lock;
use joblock::host::{self, Token, WrappedJob};

use crate::job::Loan;

/// The lock that the nearest wrapper is running without, if it is.
const UNLOCKED: &str = "JOBLOCK_UNLOCKED";
/// So many shared wrappers of one job, each inside the last, are a script that keeps wrapping itself.
const MOST_NESTED: usize = 8;

/// The variables to set for the job. `None` removes one.
pub fn variables(
    job: &WrappedJob,
    lock: &Lock,
    loan: Option<&Loan>,
) -> Vec<(&'static str, Option<OsString>)> {
    let mut tokens = Token::inherited();
    let own = lock.token();
    let unlocked = own.is_none().then(|| job.address().into());
    if let Some(own) = own {
        // A job that starts its own successor would otherwise make the list grow for ever.
        tokens.retain(|token| token.address != own.address || is_sharing(token));
        tokens.push(Token { loan: loan.map(|loan| loan.path().to_string_lossy().into()), ..own });
    }
    vec![
        ("JOBLOCK_NAME", Some(job.name().into())),
        ("JOBLOCK_RUN", lock.run_number().map(|number| number.to_string().into())),
        ("JOBLOCK_SLOT", Some(lock.slot().to_string().into())),
        (Token::VARIABLE, serde_json::to_string(&tokens).ok().map(OsString::from)),
        (UNLOCKED, unlocked),
    ]
}

/// Whether the wrapper above is running this same job without its lock.
pub fn is_under_an_unlocked_wrapper(job: &WrappedJob) -> bool {
    env::var(UNLOCKED).is_ok_and(|address| address == job.address())
}

/// A shared lock refuses nobody, so nothing else would stop such a script.
pub fn check_nesting(job: &WrappedJob) -> Result<(), String> {
    let name = job.name();
    let is_its_own = |token: &&Token| token.job == name && is_sharing(token);
    if Token::inherited().iter().filter(is_its_own).count() < MOST_NESTED {
        return Ok(());
    }
    Err(format!("\"{name}\" keeps wrapping itself: have it ask `joblock held NAME --shared`"))
}

fn is_sharing(token: &Token) -> bool {
    token.shared && host::is_alive(token.pid)
}

//! `joblock held`.

use joblock::Period;
use joblock::host::{self, Token};

use crate::args::Held;
use crate::exit::Exit;

/// Exits 0 if a wrapper has a lock that the script's own `joblock run` would accept.
pub fn held(wanted: &Held) -> Exit {
    host::check_name(&wanted.name)?;
    let period = wanted.once_per.as_deref().map(Period::from);
    for token in Token::inherited() {
        let would_do = token.slot <= wanted.slots
            && (wanted.shared || !token.shared)
            && period.as_ref().is_none_or(|period| token.keeps(period));
        if token.job == wanted.name
            && would_do
            && host::wrapper_holds(&token, &wanted.place.options())?
        {
            return Ok(0);
        }
    }
    Ok(1)
}

//! `joblock held`.

use joblock::host::{self, Token};

use crate::args::Held;
use crate::exit::Exit;

/// Exits 0 if a wrapper has a lock that the script's own `joblock run` would accept.
pub fn held(wanted: &Held) -> Exit {
    host::check_name(&wanted.name)?;
    for token in Token::inherited() {
        let would_do = token.slot <= wanted.slots && (wanted.shared || !token.shared);
        if token.job == wanted.name
            && would_do
            && host::wrapper_holds(&token, &wanted.place.options())?
        {
            return Ok(0);
        }
    }
    Ok(1)
}

//! `joblock declare`.

use crate::args::Declare;
use crate::exit::Exit;

pub fn declare(wanted: &Declare) -> Exit {
    joblock::declare(&wanted.name, &wanted.flags.options())?;
    Ok(0)
}

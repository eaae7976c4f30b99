//! `joblock foresee`.

use std::io::{self, Write};

use crate::args::Foresee;
use crate::exit::Exit;

pub fn foresee(run: &Foresee) -> Exit {
    if let Some(status) = joblock::host::foresee(&run.name, &run.flags.options())? {
        writeln!(io::stdout(), "{}", status.busy_message())?;
    }
    Ok(0)
}

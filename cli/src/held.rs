//! `joblock held`.

use joblock::host;

use crate::Exit;
use crate::args::Held;

pub fn held(job: &Held) -> Exit {
    Ok(if host::is_held_by_wrapper(&job.name, &job.place.options())? { 0 } else { 1 })
}

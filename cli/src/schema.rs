//! `joblock schema`.

use joblock::host;

use crate::args::Schema;
use crate::exit::Exit;
use crate::report::print;

pub fn schema(wanted: &Schema) -> Exit {
    let script = host::schema(&wanted.users, &wanted.monitors, &wanted.place.options())?;
    print(|out| out.write_all(script.as_bytes()))?;
    Ok(0)
}

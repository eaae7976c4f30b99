//! Reading some jobs' records and notes, and the time, in one round trip.

use jiff::Timestamp;

use super::fault::{Answer, Fault};
use super::link::Link;
use super::runs::{self, Rows};
use super::server::{self, Server, rows_in};
use super::state::{self, Parts};
use crate::model::format1;
use crate::model::notes::{NoteKind, Notes};

/// Either table may be locked or denied while the other is not.
pub struct Jobs {
    pub rows: Answer<Rows>,
    pub parts: Answer<Parts>,
    pub now: Timestamp,
}

/// `names` is not empty.
pub fn read(server: &mut dyn Server, names: &[String]) -> Answer<Jobs> {
    let selects = [runs::select(names, runs::COLUMNS), state::select(names)];
    let (now, [rows, parts]) = server::with_heartbeat(server, selects)?;
    let rows = match rows {
        Err(Fault::NoColumn) => server.rows(runs::select(names, runs::COLUMNS_OF_FORMAT_1)),
        rows => rows_in(rows),
    };
    let (mut rows, parts) = (rows.and_then(runs::read), rows_in(parts).map(Parts::read));
    for (name, row) in rows.iter_mut().flatten() {
        if format1::is_format_of(&row.record) {
            let details = parts.iter().find_map(|parts| parts.get(name, format1::DETAILS));
            format1::add_details(&mut row.record, details.unwrap_or_default());
        }
    }
    Ok(Jobs { rows, parts, now })
}

/// The notes of `name`, which is `job` or one of its slots.
pub fn notes_in(parts: &Answer<Parts>, job: &str, name: &str, link: &Link) -> Notes {
    match parts {
        Ok(parts) => parts.notes(job, name, &link.place),
        Err(fault) => {
            let error = link.error("read joblock_state in", fault);
            Notes {
                unreadable: NoteKind::ALL.map(|kind| (kind, error.clone())).into(),
                ..Notes::default()
            }
        }
    }
}

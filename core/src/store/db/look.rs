//! Seeing who holds a lock in a database, without taking it.

use std::collections::{HashMap, HashSet};

use super::link::Link;
use super::server::{Answer, Fault, Server, SessionId};
use super::side::SideTables;
use super::table::{self, Row};
use crate::State;
use crate::record::Content;
use crate::side::Part;
use crate::store::{Holder, Look};

#[derive(Clone)]
pub enum Jobs {
    /// `key` is the `key` option.
    Named {
        names: Vec<String>,
        key: Option<String>,
    },
    All,
}

/// Reads the rows, asks for the locks, and reads the rows again. A holder locks before its first
/// write and unlocks after its last. So a `running` row that has not changed, and whose lock
/// nobody had in between, was really left behind.
pub fn at(link: &Link, sides: &SideTables, jobs: Jobs, parts: &[Part]) -> Answer<Vec<Look>> {
    let key_of = |name: &str| match &jobs {
        Jobs::Named { key: Some(key), .. } => key.clone(),
        _ => link.key_of(name),
    };
    // A run writes its row before its side data, so these names have lost theirs if they have none.
    let known = sides.names(&jobs);
    let before = rows(link, jobs.clone())?;
    let names = |rows: &HashMap<String, Row>| match &jobs {
        Jobs::Named { names, .. } => names.clone(),
        Jobs::All => HashSet::<&String>::from_iter(rows.keys().chain(known.keys()))
            .into_iter()
            .cloned()
            .collect(),
    };
    // A job's last run may have had another key than the one that it is asked about.
    let mut keys: Vec<_> = before.values().map(|row| row.key.clone()).collect();
    keys.extend(names(&before).iter().map(|name| key_of(name)));
    keys.sort_unstable();
    keys.dedup();
    let holders = link
        .ask(move |server| server.holders(&keys.iter().map(String::as_str).collect::<Vec<_>>()))?;
    let after = rows(link, jobs.clone())?;
    let now = link.ask(|server| server.heartbeat())?.now;
    let sides = sides.load_many(&jobs, parts);

    let look = |name: String| {
        let row = after.get(&name);
        let holder = match holder(before.get(&name), &holders, row, &key_of(&name)) {
            Holder::Unknown if row.is_none() && known.get(&name) == Some(&true) => Holder::Erased,
            holder => holder,
        };
        let record = row.map(|row| row.record.clone()).filter(|it| it.status != State::Never);
        let content = record.map_or(Content::Blank, Content::Record);
        let sides = sides.of(&name);
        Look { content, sides, ..Look::blank(&name, link.place.clone(), holder, now) }
    };
    Ok(names(&after).into_iter().map(look).collect())
}

fn holder(
    before: Option<&Row>,
    holders: &HashMap<String, Vec<SessionId>>,
    after: Option<&Row>,
    key: &str,
) -> Holder {
    let is_live = |row: &Row| {
        row.record.status == State::Running
            && (before != after
                || holders.get(&row.key).is_some_and(|all| all.contains(&row.session)))
    };
    if after.is_some_and(is_live) {
        Holder::Recorded
    } else if holders.contains_key(key) || after.is_some_and(|row| holders.contains_key(&row.key)) {
        Holder::Unknown
    } else {
        Holder::Nobody
    }
}

fn rows(link: &Link, jobs: Jobs) -> Answer<HashMap<String, Row>> {
    let read = |name: String| link.ask(move |server: &mut dyn Server| table::read(server, &name));
    let rows = match jobs {
        Jobs::Named { names, .. } => {
            names.into_iter().filter_map(|name| read(name).transpose()).collect()
        }
        Jobs::All => link.ask(table::read_all),
    };
    match rows {
        Err(Fault::NoTable) => Ok(HashMap::new()),
        rows => Ok(rows?.into_iter().map(|row| (row.record.name.clone(), row)).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Record;

    fn row(status: State, session: SessionId) -> Option<Row> {
        Some(Row { record: Record { status, ..Record::default() }, key: "k".into(), session })
    }

    #[test]
    fn a_row_describes_the_holder_only_if_its_session_has_the_lock() {
        let (running, complete) = (row(State::Running, 7), row(State::Complete, 7));
        for (before, locked_by, after, expected) in [
            (&running, Some(7), &running, Holder::Recorded),
            (&running, Some(8), &running, Holder::Unknown),
            (&running, None, &running, Holder::Nobody),
            (&None, Some(8), &None, Holder::Unknown),
            // A run started, or ended, during the look.
            (&row(State::Complete, 6), None, &running, Holder::Recorded),
            (&running, None, &complete, Holder::Nobody),
        ] {
            let holders =
                locked_by.map(|session| ("k".into(), vec![session])).into_iter().collect();
            let found = holder(before.as_ref(), &holders, after.as_ref(), "k");
            assert_eq!(found, expected, "{before:?} {locked_by:?} {after:?}");
        }
    }
}

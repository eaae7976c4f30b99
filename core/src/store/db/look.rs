//! Seeing who holds a lock in a database, without taking it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::blobs;
use super::fault::{Answer, Fault};
use super::jobs::{self, Jobs};
use super::link::Link;
use super::runs::{Row, Rows};
use super::server::SessionId;
use super::state::{HAS_RECORD, Parts};
use super::statement::Statement;
use super::unrecorded::Signs;
use crate::model::content::Content;
use crate::model::look::{Holder, Look};
use crate::store::Visitor;
use crate::{Error, State};

/// So many jobs are looked at at a time, which bounds both a statement and the memory for it.
const PAGE: usize = 1000;

type Holders = HashMap<String, Vec<SessionId>>;

pub struct Looker<'a> {
    pub link: &'a Link,
    /// The `key` option.
    pub key: Option<&'a str>,
    pub signs: &'a Signs,
}

impl Looker<'_> {
    pub fn at_named(&self, names: &[String], each: Visitor) -> Answer<()> {
        for names in names.chunks(PAGE) {
            self.at_page(names, each)?;
        }
        Ok(())
    }

    /// A job that is paused, or whose row was deleted, has nothing but notes.
    pub fn at_all(&self, each: Visitor) -> Answer<()> {
        let names = self.link.ask(|server| {
            let mut names = BTreeSet::new();
            for table in ["joblock_runs", "joblock_state"] {
                let select = format!("SELECT DISTINCT name FROM {table} WHERE name <> ''");
                match server.rows(Statement::plain(select)) {
                    // Each job's status will say that its notes cannot be read.
                    Err(Fault::Denied(_) | Fault::Blocked(_)) if !names.is_empty() => {}
                    rows => names.extend(rows?.iter().filter_map(|row| row.first()?.text())),
                }
            }
            Ok(Vec::from_iter(names))
        })?;
        Self { key: None, ..*self }.at_named(&names, each)
    }

    /// Reads the rows, asks for their locks, and reads again if a lock does not bear its row out. A
    /// holder locks before its first write and unlocks after its last. So a `running` row that has
    /// not changed, and whose lock nobody had in between, was left behind.
    fn at_page(&self, names: &[String], each: Visitor) -> Answer<()> {
        let Jobs { rows, mut parts, mut now } = self.read(names)?;
        let before = rows?;
        let holders = self.holders(names, &before)?;
        let holder_of =
            |name: &String, after| holder(before.get(name), &holders, after, &self.key_of(name));
        let is_in_doubt = |name: &String| match holder_of(name, before.get(name)) {
            Holder::Nobody => {
                before.get(name).is_some_and(|row| row.record.status == State::Running)
            }
            holder => holder == Holder::Unknown,
        };
        let mut after = Rows::new();
        if names.iter().any(is_in_doubt) {
            let again = self.read(names)?;
            (after, now) = (again.rows?, again.now);
            // The older notes are the ones to show that a row which is missing now was deleted.
            parts = parts.or(again.parts);
        }
        let stuck = self.stuck_among(&holders);

        for name in names {
            let row = if is_in_doubt(name) { after.get(name) } else { before.get(name) };
            if let Some(&session) = stuck.get(&self.key_of(name)).or_else(|| stuck.get(&row?.key)) {
                each(Err(self.stuck_error(name, session)));
                continue;
            }
            let had_row = parts.as_ref().is_ok_and(|parts| had_row(parts, name));
            let holder = match holder_of(name, row) {
                Holder::Unknown if row.is_none() && had_row => Holder::Erased,
                holder => holder,
            };
            let record = row.map(|row| row.record.clone()).filter(|it| it.status != State::Never);
            let content = record.map_or(Content::Blank, Content::Record);
            let notes = jobs::notes_in(&parts, name, name, self.link);
            self.signs.note(name, &notes);
            each(Ok(Look {
                content,
                notes,
                ..Look::blank(name, self.link.place.clone(), holder, now)
            }));
        }
        Ok(())
    }

    fn key_of(&self, name: &str) -> String {
        self.key.map_or_else(|| self.link.key_of(name), String::from)
    }

    fn read(&self, names: &[String]) -> Answer<Jobs> {
        let names = names.to_vec();
        self.link.ask(move |server| jobs::read(server, &names))
    }

    /// A job's last run may have had another key than the one that it is asked about.
    fn holders(&self, names: &[String], rows: &Rows) -> Answer<Holders> {
        let mut keys: HashSet<_> = names.iter().map(|name| self.key_of(name)).collect();
        keys.extend(rows.values().map(|row| row.key.clone()));
        self.link.ask(move |server| server.holders(&Vec::from_iter(keys)))
    }

    /// The locks whose holder has been in one statement for longer than a run waits. That run has
    /// given up, or has been killed, and the server has not noticed.
    fn stuck_among(&self, holders: &Holders) -> HashMap<String, SessionId> {
        if holders.is_empty() {
            return HashMap::new();
        }
        let age = self.link.timing().patience;
        let stuck = self.link.ask(move |server| server.stuck_sessions(age)).unwrap_or_default();
        let stuck_in =
            |sessions: &[SessionId]| sessions.iter().copied().find(|it| stuck.contains(it));
        holders.iter().filter_map(|(key, all)| Some((key.clone(), stuck_in(all)?))).collect()
    }

    fn stuck_error(&self, name: &str, session: SessionId) -> Error {
        let cause = format_args!(
            "the server's session {session} has its lock, and is stuck in a statement: \
             is the server's disk full, or its standby down?"
        );
        Error::store(&format!("tell if \"{name}\" is running in"), &self.link.place, cause)
    }
}

fn had_row(parts: &Parts, name: &str) -> bool {
    parts.get(name, HAS_RECORD).is_some() || blobs::are_left(parts, name)
}

fn holder(before: Option<&Row>, holders: &Holders, after: Option<&Row>, key: &str) -> Holder {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Record;

    fn row(status: State, session: SessionId) -> Option<Row> {
        Some(Row {
            record: Record { status, ..Record::default() },
            key: "k".into(),
            session,
            ..Row::default()
        })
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

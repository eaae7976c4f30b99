//! Seeing who holds a lock in a database, without taking it.

use std::collections::{HashMap, HashSet};

use super::link::Link;
use super::side::SideTables;
use super::table::{self, Row};
use crate::model::record::Content;
use crate::side::Part;
use crate::store::db::fault::Answer;
use crate::store::db::server::SessionId;
use crate::store::db::value::Value;
use crate::store::{Holder, Look, Visitor};
use crate::{Error, Result, State};

/// So many jobs are looked at at a time, which bounds both a statement and the memory for it.
const PAGE: usize = 2000;

type Rows = HashMap<String, Row>;
type Holders = HashMap<String, Vec<SessionId>>;

pub struct Looker<'a> {
    pub link: &'a Link,
    pub sides: &'a SideTables,
    /// The `key` option.
    pub key: Option<&'a str>,
    pub parts: &'a [Part],
}

impl Looker<'_> {
    pub fn at_named(&self, names: &[&str]) -> Answer<Vec<Result<Look>>> {
        let mut looks = Vec::new();
        for names in names.chunks(PAGE) {
            let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
            looks.extend(self.at_page(&names, self.read(&names)?)?);
        }
        Ok(looks)
    }

    /// A job that is paused, or whose row was deleted, may have nothing but side data.
    pub fn at_all(&self, each: Visitor) -> Answer<()> {
        let of_any_key = Self { key: None, ..*self };
        let mut after = Some(Value::from(""));
        let mut without_row = self.sides.names();
        while let Some(name) = after {
            let (rows, last) =
                self.link.ask(move |server| table::read_page(server, &name, PAGE))?;
            after = last.filter(|_| rows.len() == PAGE);
            let names: Vec<_> = rows.iter().map(|row| row.record.name.clone()).collect();
            for name in &names {
                without_row.remove(name);
            }
            for look in of_any_key.at_page(&names, by_name(rows))? {
                each(look);
            }
        }
        let without_row: Vec<_> = without_row.iter().map(String::as_str).collect();
        for look in of_any_key.at_named(&without_row)? {
            each(look);
        }
        Ok(())
    }

    /// Asks for the locks of rows that have been read, and reads again each row that its lock does
    /// not bear out. A holder locks before its first write and unlocks after its last. So a
    /// `running` row that has not changed, and whose lock nobody had in between, was left behind.
    fn at_page(&self, names: &[String], before: Rows) -> Answer<Vec<Result<Look>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let holders = self.holders(names, &before)?;
        let holder_of =
            |name: &String, after| holder(before.get(name), &holders, after, &self.key_of(name));
        let is_in_doubt = |name: &&String| match holder_of(name, before.get(*name)) {
            Holder::Nobody => {
                before.get(*name).is_some_and(|row| row.record.status == State::Running)
            }
            holder => holder == Holder::Unknown,
        };
        let in_doubt: Vec<_> = names.iter().filter(is_in_doubt).cloned().collect();
        // A run writes its row before its side data, so a job with only the second has lost the first.
        let without_row: Vec<_> =
            in_doubt.iter().filter(|it| !before.contains_key(*it)).cloned().collect();
        let have_run = self.sides.have_run(&without_row);
        let after = self.read(&in_doubt)?;
        let in_doubt: HashSet<_> = in_doubt.iter().collect();

        let stuck = self.stuck_among(&holders);
        let now = self.link.confirm()?;
        let sides = self.sides.load_many(names, self.parts);
        let look = |name: &String| {
            let row = if in_doubt.contains(name) { after.get(name) } else { before.get(name) };
            let stuck = stuck.get(&self.key_of(name)).or_else(|| stuck.get(&row?.key));
            if let Some(&session) = stuck {
                return Err(self.stuck_error(name, session));
            }
            let holder = match holder_of(name, row) {
                Holder::Unknown if row.is_none() && have_run.contains(name) => Holder::Erased,
                holder => holder,
            };
            let record = row.map(|row| row.record.clone()).filter(|it| it.status != State::Never);
            let content = record.map_or(Content::Blank, Content::Record);
            let blank = Look::blank(name, self.link.place.clone(), holder, now);
            Ok(Look { content, sides: sides.of(name), ..blank })
        };
        Ok(names.iter().map(look).collect())
    }

    fn key_of(&self, name: &str) -> String {
        self.key.map_or_else(|| self.link.key_of(name), String::from)
    }

    fn read(&self, names: &[String]) -> Answer<Rows> {
        if names.is_empty() {
            return Ok(Rows::new());
        }
        let names = names.to_vec();
        self.link.ask(move |server| table::read(server, &names)).map(by_name)
    }

    /// A job's last run may have had another key than the one that it is asked about.
    fn holders(&self, names: &[String], rows: &Rows) -> Answer<Holders> {
        let mut keys: HashSet<_> = names.iter().map(|name| self.key_of(name)).collect();
        keys.extend(rows.values().map(|row| row.key.clone()));
        self.link
            .ask(move |server| server.holders(&keys.iter().map(String::as_str).collect::<Vec<_>>()))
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

fn by_name(rows: Vec<Row>) -> Rows {
    rows.into_iter().map(|row| (row.record.name.clone(), row)).collect()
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

//! The table `joblock_runs`: a row for each job.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::store::db::fault::{Answer, Fault};
use crate::store::db::server::{Dialect, Server, SessionId, creating_table};
use crate::store::db::value::Value;
use crate::{Record, State};

/// How a column's value is spelled in the record's JSON.
#[derive(Clone, Copy)]
enum Kind {
    Text,
    Time,
    Seconds,
    /// An integer from the first number to the second.
    Integer(i64, i64),
}

const TABLE: &str = "joblock_runs";
const ID: Kind = Kind::Integer(0, u32::MAX as i64);
const COUNT: Kind = Kind::Integer(0, i64::MAX);

/// The record's columns, which have the names of its keys.
const COLUMNS: [(&str, Kind); 15] = [
    ("name", Kind::Text),
    ("joblock", ID),
    ("status", Kind::Text),
    ("pid", ID),
    ("host", Kind::Text),
    ("run", COUNT),
    ("started", Kind::Time),
    ("finished", Kind::Time),
    ("error", Kind::Text),
    ("exit_code", Kind::Integer(i64::MIN, i64::MAX)),
    ("failures", COUNT),
    ("last_success", Kind::Time),
    ("first_started", Kind::Time),
    ("stalled_after", Kind::Seconds),
    ("overdue_after", Kind::Seconds),
];

/// A record, and the lock that it was written under.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub record: Record,
    pub key: String,
    pub session: SessionId,
}

impl Kind {
    fn to_sql(self, json: &Json) -> Value {
        match self {
            // PostgreSQL's text cannot hold a NUL.
            Self::Text => Value::Text(json.as_str().map(|text| text.replace('\0', "\u{fffd}"))),
            Self::Time => Value::Time(json.as_str().and_then(|time| time.parse().ok())),
            Self::Seconds => Value::Real(json.as_f64()),
            Self::Integer(_, most) => {
                Value::Integer(json.as_i64().or(json.as_u64().and(Some(most))))
            }
        }
    }

    /// A value that a record cannot have is read as none, so an odd row spoils nothing else.
    fn to_json(self, value: &Value) -> Json {
        match self {
            Self::Text => value.text().into(),
            Self::Time => value.time().map(|time| time.to_string()).into(),
            Self::Seconds => {
                value.real().filter(|&it| Duration::try_from_secs_f64(it).is_ok()).into()
            }
            Self::Integer(least, most) => {
                value.integer().filter(|number| (least..=most).contains(number)).into()
            }
        }
    }
}

impl Row {
    /// In the order of [`column_names`].
    fn values(&self) -> Vec<Value> {
        let record =
            Record { run: self.record.run.or(Some(0)), ..self.record.fitted().into_owned() };
        let json = serde_json::to_value(record).expect("it has only plain values");
        let values = COLUMNS.iter().map(|(name, kind)| kind.to_sql(&json[name]));
        values.chain([self.key.as_str().into(), Value::Integer(Some(self.session))]).collect()
    }

    fn of(values: &[Value]) -> Answer<Self> {
        let [values @ .., key, session] = values else { return Err(Fault::nonsense()) };
        let columns = COLUMNS.iter().zip(values);
        let mut json: Map<_, _> =
            columns.map(|((name, kind), value)| (name.to_string(), kind.to_json(value))).collect();
        json.retain(|_, value| !value.is_null());
        // The row of a job that was forgotten says `never`, which no record does.
        let status = json.insert("status".into(), State::Running.as_str().into());
        let status = status.and_then(|word| State::deserialize(word).ok()).unwrap_or(State::Never);
        let record = Record::deserialize(Json::from(json)).map_err(|_| Fault::nonsense())?;
        let (key, session) = (key.text().unwrap_or_default(), session.integer().unwrap_or(0));
        Ok(Self { record: Record { status, ..record }, key, session })
    }
}

fn column_names() -> Vec<&'static str> {
    COLUMNS.iter().map(|&(name, _)| name).chain(["lock_key", "lock_session"]).collect()
}

/// The first `count` rows by name, after the one called `after`, and the last one's name.
pub fn read_page(
    server: &mut dyn Server,
    after: &Value,
    count: usize,
) -> Answer<(Vec<Row>, Option<Value>)> {
    let rest = format!("FROM {TABLE} WHERE name > ? ORDER BY name LIMIT {count}");
    let rows = select(server, &rest, std::slice::from_ref(after))?;
    let last = rows.last().map(|values| values[0].clone());
    Ok((rows.iter().map(|values| Row::of(values)).collect::<Answer<_>>()?, last))
}

pub fn read(server: &mut dyn Server, names: &[String]) -> Answer<Vec<Row>> {
    let rest = format!("FROM {TABLE} WHERE name IN ({})", vec!["?"; names.len()].join(", "));
    let names: Vec<_> = names.iter().map(|name| name.as_str().into()).collect();
    select(server, &rest, &names)?.iter().map(|values| Row::of(values)).collect()
}

/// No table is no rows.
fn select(server: &mut dyn Server, rest: &str, values: &[Value]) -> Answer<Vec<Vec<Value>>> {
    match server.query(&format!("SELECT {} {rest}", column_names().join(", ")), values) {
        Err(Fault::NoTable) => Ok(Vec::new()),
        rows => rows,
    }
}

/// A job's row and the server's time. It makes the table if there is none.
pub fn read_to_write(
    server: &mut dyn Server,
    dialect: &Dialect,
    name: &str,
) -> Answer<(Option<Row>, Timestamp)> {
    let sql = format!(
        "SELECT {}, {} FROM {TABLE} WHERE name = ?",
        dialect.now,
        column_names().join(", ")
    );
    let read = |server: &mut dyn Server| server.query(&sql, &[name.into()]);
    match creating_table(server, dialect.runs_table, TABLE, read)?.pop().as_deref() {
        Some([Value::Time(Some(now)), values @ ..]) => Ok((Some(Row::of(values)?), *now)),
        Some(_) => Err(Fault::nonsense()),
        None => Ok((None, server.heartbeat()?.now)),
    }
}

/// Writes `new` if the stored row is still `old`'s, so no run overwrites a later one. A new run
/// number is replicated, so that it is not given again after a failover either.
pub fn replace(server: &mut dyn Server, old: Option<&Row>, new: &Row) -> Answer<()> {
    let (columns, mut values) = (column_names(), new.values());
    let sql = match old {
        None => {
            let (marks, columns) = (vec!["?"; columns.len()].join(", "), columns.join(", "));
            format!("INSERT INTO {TABLE} ({columns}) VALUES ({marks})")
        }
        Some(old) => {
            let run = COUNT.to_sql(&old.record.run.unwrap_or(0).into());
            values.extend([
                old.record.name.as_str().into(),
                run,
                Value::Integer(Some(old.session)),
            ]);
            let columns = columns.join(" = ?, ");
            format!(
                "UPDATE {TABLE} SET {columns} = ? WHERE name = ? AND run = ? AND lock_session = ?"
            )
        }
    };
    let matched = if new.record.run > old.and_then(|old| old.record.run) {
        server.execute_replicated(&sql, &values)?
    } else {
        server.execute(&sql, &values)?
    };
    if matched == 0 {
        return Err(Fault::Failed("the job's row was deleted or replaced".into()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_of_a_record_has_its_column() {
        let json = r#"{"joblock":1,"name":"backup","status":"failed","pid":2,"host":"web1","run":3,
            "started":"2026-01-04T00:00:00Z","finished":"2026-01-05T00:00:00Z","error":"no route",
            "exit_code":-6,"failures":7,"last_success":"2026-01-08T00:00:00Z",
            "first_started":"2026-01-09T00:00:00Z","stalled_after":10,"overdue_after":0.5}"#;
        let row = Row { record: serde_json::from_str(json).unwrap(), key: "k".into(), session: 11 };
        assert_eq!(Row::of(&row.values()).unwrap(), row);
        for ddl in [include_str!("sql/mysql_runs.sql"), include_str!("sql/postgres_runs.sql")] {
            let declared =
                ddl.lines().filter_map(|line| line.strip_prefix("    ")?.split(' ').next());
            assert_eq!(declared.collect::<Vec<_>>(), column_names());
        }
    }
}

//! The table `joblock_runs`: a row for each job.

use std::time::Duration;

use super::server::{Answer, Dialect, Fault, Server, SessionId, Value};
use crate::record::Content;
use crate::{Record, State};

const COLUMNS: [&str; 17] = [
    "name",
    "joblock",
    "status",
    "pid",
    "host",
    "run",
    "started",
    "finished",
    "error",
    "exit_code",
    "failures",
    "last_success",
    "first_started",
    "stalled_after",
    "overdue_after",
    "lock_key",
    "lock_session",
];

/// A record, and the lock that it was written under.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub record: Record,
    pub key: String,
    pub session: SessionId,
}

impl Row {
    /// In the order of [`COLUMNS`].
    fn values(&self) -> [Value; COLUMNS.len()] {
        let record = &self.record;
        let count = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        // The text is cut as it is in a file, and PostgreSQL's cannot hold a NUL.
        let fitted = Content::parse(&record.to_json(), true).into_record();
        let error =
            fitted.and_then(|record| record.error).map(|text| text.replace('\0', "\u{fffd}"));
        [
            record.name.as_str().into(),
            Value::Integer(record.joblock.map(i64::from)),
            record.status.as_str().into(),
            Value::Integer(record.pid.map(i64::from)),
            Value::Text(record.host.clone()),
            Value::Integer(Some(count(record.run.unwrap_or(0)))),
            Value::Time(record.started),
            Value::Time(record.finished),
            Value::Text(error),
            Value::Integer(record.exit_code),
            Value::Integer(Some(count(record.failures))),
            Value::Time(record.last_success),
            Value::Time(record.first_started),
            Value::Real(record.stalled_after.map(|limit| limit.as_secs_f64())),
            Value::Real(record.overdue_after.map(|limit| limit.as_secs_f64())),
            self.key.as_str().into(),
            Value::Integer(Some(self.session)),
        ]
    }

    fn of(values: &[Value]) -> Self {
        let column = |name| {
            let index = COLUMNS.iter().position(|column| *column == name);
            index.and_then(|index| values.get(index)).unwrap_or(&Value::Text(None))
        };
        let count = |name| u64::try_from(column(name).integer()?).ok();
        let limit = |name| Duration::try_from_secs_f64(column(name).real()?).ok();
        let status = column("status").text();
        let is_status = |state: &State| status.as_deref() == Some(state.as_str());
        let states = [State::Running, State::Complete, State::Failed];
        let record = Record {
            name: column("name").text().unwrap_or_default(),
            joblock: count("joblock").and_then(|version| version.try_into().ok()),
            status: states.into_iter().find(is_status).unwrap_or(State::Never),
            pid: count("pid").and_then(|pid| pid.try_into().ok()),
            host: column("host").text(),
            run: count("run"),
            started: column("started").time(),
            finished: column("finished").time(),
            error: column("error").text(),
            exit_code: column("exit_code").integer(),
            failures: count("failures").unwrap_or(0),
            last_success: column("last_success").time(),
            first_started: column("first_started").time(),
            stalled_after: limit("stalled_after"),
            overdue_after: limit("overdue_after"),
            marked: None,
        };
        let key = column("lock_key").text().unwrap_or_default();
        Self { record, key, session: column("lock_session").integer().unwrap_or(0) }
    }
}

pub fn read_all(server: &mut dyn Server) -> Answer<Vec<Row>> {
    select(server, "", &[])
}

pub fn read(server: &mut dyn Server, name: &str) -> Answer<Option<Row>> {
    Ok(select(server, "WHERE name = ?", &[name.into()])?.pop())
}

fn select(server: &mut dyn Server, filter: &str, values: &[Value]) -> Answer<Vec<Row>> {
    let sql = format!("SELECT {} FROM joblock_runs {filter}", COLUMNS.join(", "));
    Ok(server.query(&sql, values)?.iter().map(|values| Row::of(values)).collect())
}

/// Like [`read`], but makes the table if there is none.
pub fn read_to_write(
    server: &mut dyn Server,
    dialect: &Dialect,
    name: &str,
) -> Answer<Option<Row>> {
    match read(server, name) {
        Err(Fault::NoTable) => {
            // Of several who create it at once all but one may fail, `IF NOT EXISTS` or not.
            let sql = if dialect.name == "mysql" {
                include_str!("mysql.sql")
            } else {
                include_str!("postgres.sql")
            };
            let created = server.execute(sql, &[]);
            read(server, name).map_err(|fault| created.err().unwrap_or(fault))
        }
        row => row,
    }
}

/// Writes `new` if the stored row is still `old`'s, so no run overwrites a later one and no run
/// number is given twice.
pub fn replace(server: &mut dyn Server, old: Option<&Row>, new: &Row) -> Answer<()> {
    let Some(old) = old else {
        let (columns, marks) = (COLUMNS.join(", "), ["?"; COLUMNS.len()].join(", "));
        let sql = format!("INSERT INTO joblock_runs ({columns}) VALUES ({marks})");
        return server.execute(&sql, &new.values()).map(drop);
    };
    let sql = format!(
        "UPDATE joblock_runs SET {} = ? WHERE name = ? AND run = ? AND lock_session = ?",
        COLUMNS.join(" = ?, ")
    );
    let [name, _, _, _, _, run, .., session] = old.values();
    match server.execute(&sql, &[&new.values()[..], &[name, run, session]].concat())? {
        0 => Err(Fault::Failed("the job's row was deleted or replaced".into())),
        _ => Ok(()),
    }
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
        assert_eq!(Row::of(&row.values()), row);
    }
}

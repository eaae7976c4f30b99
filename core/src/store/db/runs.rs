//! The table `joblock_runs`: a row for each job, with its record.

use std::collections::HashMap;
use std::time::Duration;

use super::address::Kind;
use super::fault::{Answer, Fault};
use super::server::SessionId;
use super::statement::{NewRow, Statement, marks};
use super::timing::Timing;
use super::value::Value;
use crate::model::json::VERSION;
use crate::{Record, State, sys};

/// How many columns format 1 had. Those of later formats come after them.
pub const COLUMNS_OF_FORMAT_1: usize = 17;
pub const COLUMNS: usize = 23;

/// A record, and the lock that it was written under.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row {
    pub record: Record,
    pub key: String,
    pub session: SessionId,
    /// How long the run's work may go on after that session has ended.
    pub stops_within: Option<Duration>,
    /// Equal for two processes that see the same pids.
    pub pid_space: Option<String>,
}

pub type Rows = HashMap<String, Row>;

impl Row {
    fn columns(&self) -> [(&'static str, Value); COLUMNS] {
        let record = self.record.fitted();
        let seconds = |limit: Option<Duration>| Value::Real(limit.map(|it| it.as_secs_f64()));
        [
            ("name", record.name.as_str().into()),
            ("joblock", Value::count(record.joblock.map(|_| VERSION))),
            ("status", record.status.as_str().into()),
            ("pid", Value::count(record.pid)),
            ("host", Value::any_text(record.host.as_deref())),
            ("run", Value::count(record.run.or(Some(0)))),
            ("started", Value::Time(record.started)),
            ("finished", Value::Time(record.finished)),
            ("error", Value::any_text(record.error.as_deref())),
            ("exit_code", Value::Integer(record.exit_code)),
            ("failures", Value::count(Some(record.failures))),
            ("last_success", Value::Time(record.last_success)),
            ("first_started", Value::Time(record.first_started)),
            ("stalled_after", seconds(record.stalled_after)),
            ("overdue_after", seconds(record.overdue_after)),
            ("lock_key", self.key.as_str().into()),
            ("lock_session", Value::Integer(Some(self.session))),
            ("slot", Value::count(record.slot)),
            ("job_pid", Value::count(record.job_pid)),
            ("failing_since", Value::Time(record.failing_since)),
            ("last_failure", Value::Time(record.last_failure)),
            ("stops_within", seconds(self.stops_within)),
            ("pid_space", Value::any_text(self.pid_space.as_deref())),
        ]
    }

    /// From the [`columns`](Self::columns), in order. A value that a record cannot have is read as
    /// none, so an odd row spoils nothing else.
    fn of(values: Vec<Value>) -> Answer<Self> {
        let mut values = values.into_iter();
        let mut next = || values.next().unwrap_or(Value::Text(None));
        let seconds = |value: Value| Duration::try_from_secs_f64(value.real()?).ok();
        let mut record = Record {
            name: next().text().ok_or_else(Fault::nonsense)?,
            joblock: next().unsigned(),
            status: state_called(&next().text().unwrap_or_default()),
            pid: next().unsigned(),
            host: next().text(),
            run: next().unsigned(),
            started: next().time(),
            finished: next().time(),
            error: next().text(),
            exit_code: next().integer(),
            failures: next().unsigned().unwrap_or(0),
            last_success: next().time(),
            first_started: next().time(),
            stalled_after: seconds(next()),
            overdue_after: seconds(next()),
            ..Record::default()
        };
        let key = next().text().unwrap_or_default();
        let session = next().integer().unwrap_or(0);
        record.slot = next().unsigned();
        record.job_pid = next().unsigned();
        record.failing_since = next().time();
        record.last_failure = next().time();
        let (stops_within, pid_space) = (seconds(next()), next().text());
        Ok(Self { record, key, session, stops_within, pid_space })
    }

    /// How long this run's work may still go on, given that its session has ended. `usual` stands in
    /// for a time that an older release has not stored.
    pub fn time_to_stop(&self, usual: Duration) -> Option<Duration> {
        if self.record.status != State::Running || self.has_died_here() {
            return None;
        }
        let longest = Timing::new(*Timing::RANGE.end()).stops_within();
        Some(self.stops_within.unwrap_or(usual).min(longest)).filter(|time| !time.is_zero())
    }

    fn has_died_here(&self) -> bool {
        let Record { host, pid, job_pid, .. } = &self.record;
        host.as_deref() == Some(sys::host_name())
            && self.pid_space.is_some()
            && self.pid_space == sys::pid_space()
            && pid.is_some()
            && !pid.iter().chain(job_pid).any(|&pid| sys::is_alive(pid))
    }

    /// Changes one column of this row, unless another session has written the row since.
    pub fn setting(&self, column: &str, value: Value) -> Statement {
        let sql =
            format!("UPDATE joblock_runs SET {column} = ? WHERE name = ? AND lock_session = ?");
        let name = self.record.name.as_str().into();
        Statement::new(sql, [value, name, Value::Integer(Some(self.session))])
    }

    /// Writes this row if the stored one is still `old`, so that no run overwrites a later one.
    pub fn replacing(&self, old: Option<&Row>, kind: Kind) -> Statement {
        let run = Value::count(old.map(|old| old.record.run.unwrap_or(0)));
        let session = Value::Integer(old.map(|old| old.session));
        let is_old = "joblock_runs.run = ? AND joblock_runs.lock_session = ?";
        let row = NewRow { table: "joblock_runs", key: &["name"], columns: self.columns().into() };
        row.or_replace_if(kind, Statement::new(is_old, [run, session]), "status")
    }
}

/// The row of a job that was forgotten says `never`.
fn state_called(word: &str) -> State {
    let states = [State::Running, State::Complete, State::Failed];
    states.into_iter().find(|state| state.as_str() == word).unwrap_or(State::Never)
}

/// The first so many `columns` of these jobs.
pub fn select(names: &[String], columns: usize) -> Statement {
    let columns = Row::default().columns().map(|(name, _)| name)[..columns].join(", ");
    let sql = format!("SELECT {columns} FROM joblock_runs WHERE name IN ({})", marks(names.len()));
    Statement::new(sql, names.iter().map(|name| name.as_str().into()))
}

pub fn read(rows: Vec<Vec<Value>>) -> Answer<Rows> {
    let by_name = |values| Row::of(values).map(|row| (row.record.name.clone(), row));
    rows.into_iter().map(by_name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_of_a_record_has_its_column() {
        let json = r#"{"joblock":2,"name":"backup","status":"failed","pid":2,"host":"web1","run":3,
            "started":"2026-01-04T00:00:00Z","finished":"2026-01-05T00:00:00Z","error":"no route",
            "exit_code":-6,"failures":7,"last_success":"2026-01-08T00:00:00Z",
            "first_started":"2026-01-09T00:00:00Z","stalled_after":10,"overdue_after":0.5,
            "slot":12,"job_pid":13,"failing_since":"2026-01-14T00:00:00Z",
            "last_failure":"2026-01-15T00:00:00Z"}"#;
        let row = Row {
            record: serde_json::from_str(json).unwrap(),
            key: "k".into(),
            session: 11,
            stops_within: Some(Duration::from_secs(18)),
            pid_space: Some("p".into()),
        };
        assert_eq!(Row::of(row.columns().map(|(_, value)| value).into()).unwrap(), row);
    }
}

//! The tables `joblock_history` and `joblock_log`: a row for each run, and one for its output.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::fault::Answer;
use super::server::Server;
use super::statement::{NewRow, Statement};
use super::value::Value;
use crate::PastRun;
use crate::model::history::{self, Output, RunId};

pub const TABLES: [&str; 2] = ["joblock_history", "joblock_log"];
const KEY: &[&str] = &["name", "started", "run"];
const NEWEST_FIRST: &str = "WHERE name = ? ORDER BY started DESC, run DESC";
const RUNS_PER_STATEMENT: usize = 500;

fn key_values((run, started): RunId) -> [Value; 2] {
    [Value::Time(started.or(Some(Timestamp::UNIX_EPOCH))), Value::count(run.or(Some(0)))]
}

pub fn run_row(name: &str, run: &PastRun) -> NewRow {
    let [started, number] = key_values(run.id());
    let columns = vec![
        ("name", name.into()),
        ("started", started),
        ("run", number),
        ("status", run.status.as_str().into()),
        ("finished", Value::Time(run.finished)),
        ("host", Value::any_text(run.host.as_deref())),
        ("pid", Value::count(run.pid)),
        ("exit_code", Value::Integer(run.exit_code)),
        ("error", Value::any_text(run.error.as_deref())),
        ("skipped", Value::count(Some(run.skipped))),
    ];
    NewRow { table: "joblock_history", key: KEY, columns }
}

pub fn output_row(name: &str, of: RunId, output: &[u8]) -> NewRow {
    let [started, number] = key_values(of);
    let columns = vec![
        ("name", name.into()),
        ("started", started),
        ("run", number),
        ("output", output.into()),
    ];
    NewRow { table: "joblock_log", key: KEY, columns }
}

pub fn history(server: &mut dyn Server, name: &str) -> Answer<Vec<PastRun>> {
    let columns = "started, run, status, finished, host, pid, exit_code, error, skipped";
    let sql = format!("SELECT {columns} FROM joblock_history {NEWEST_FIRST}");
    let run = |row: &Vec<Value>| {
        let [start @ .., finished, host, pid, exit_code, error, skipped] = &row[..] else {
            return None;
        };
        Some(PastRun {
            finished: finished.time(),
            host: host.text(),
            pid: pid.unsigned(),
            exit_code: exit_code.integer(),
            error: error.text(),
            skipped: skipped.unsigned().unwrap_or(0),
            ..bare_run(start)?
        })
    };
    Ok(server.rows(Statement::new(sql, [name.into()]))?.iter().filter_map(run).collect())
}

pub fn outputs(server: &mut dyn Server, name: &str) -> Answer<Vec<Output>> {
    let sql = format!("SELECT started, run, output FROM joblock_log {NEWEST_FIRST}");
    let output = |row: &Vec<Value>| {
        let [started, run, output] = &row[..] else { return None };
        Some(Output { of: (run.unsigned(), started.time()), bytes: output.bytes()? })
    };
    Ok(server.rows(Statement::new(sql, [name.into()]))?.iter().filter_map(output).collect())
}

/// The statements that drop the runs which are no longer kept, once `latest` has been added.
pub fn prune_history(
    server: &mut dyn Server,
    name: &str,
    latest: &PastRun,
) -> Answer<Vec<Statement>> {
    let sql = format!("SELECT started, run, status FROM joblock_history {NEWEST_FIRST}");
    let mut runs = vec![latest.clone()];
    runs.extend(
        server.rows(Statement::new(sql, [name.into()]))?.iter().filter_map(|it| bare_run(it)),
    );
    let kept: HashSet<_> = history::kept(runs.clone()).iter().map(PastRun::id).collect();
    let dropped: Vec<_> = runs.iter().map(PastRun::id).filter(|run| !kept.contains(run)).collect();
    Ok(TABLES.iter().flat_map(|table| delete(table, name, &dropped)).collect())
}

/// Likewise for the output. That of `latest` is `size` bytes long.
pub fn prune_output(
    server: &mut dyn Server,
    name: &str,
    latest: &PastRun,
    size: usize,
) -> Answer<Vec<Statement>> {
    let tables = "joblock_log JOIN joblock_history USING (name, started, run)";
    let sql = format!("SELECT started, run, status, LENGTH(output) FROM {tables} {NEWEST_FIRST}");
    let (mut runs, mut sizes) = (vec![latest.clone()], HashMap::from([(latest.id(), size)]));
    for row in server.rows(Statement::new(sql, [name.into()]))? {
        if let [start @ .., size] = &row[..]
            && let Some(run) = bare_run(start)
        {
            sizes.insert(run.id(), size.unsigned().unwrap_or(0));
            runs.push(run);
        }
    }
    let kept = history::with_kept_output(&runs, |run| sizes.get(&run).copied());
    let dropped: Vec<_> = runs.iter().map(PastRun::id).filter(|run| !kept.contains(run)).collect();
    Ok(delete("joblock_log", name, &dropped))
}

fn bare_run(columns: &[Value]) -> Option<PastRun> {
    let [started, run, status] = columns else { return None };
    let status = history::ending_called(&status.text()?)?;
    Some(PastRun { run: run.unsigned(), started: started.time(), status, ..PastRun::default() })
}

fn delete(table: &str, name: &str, runs: &[RunId]) -> Vec<Statement> {
    let delete = |runs: &[RunId]| {
        let keys = vec!["(?, ?)"; runs.len()].join(", ");
        let sql = format!("DELETE FROM {table} WHERE name = ? AND (started, run) IN ({keys})");
        Statement::new(
            sql,
            [name.into()].into_iter().chain(runs.iter().copied().flat_map(key_values)),
        )
    };
    runs.chunks(RUNS_PER_STATEMENT).map(delete).collect()
}

//! Moving a job's history and output out of format 1, where each was one value.
//!
//! Only the job's holder moves them, so nobody adds to them meanwhile. Each step may be repeated,
//! and the old values go last. Until then readers take both, so a kill at any point loses nothing.

use super::fault::{Answer, Fault};
use super::logs;
use super::server::Server;
use super::state::{self, Parts};
use super::statement::Statement;
use super::transaction::Transaction;
use crate::PastRun;
use crate::model::format1::DETAILS;
use crate::model::history::Output;
use crate::model::lines;

const HISTORY: &str = "history";
/// So that no packet is too large for a server that takes only small ones.
const RUNS_PER_TRANSACTION: usize = 25;

pub fn are_left(parts: &Parts, name: &str) -> bool {
    parts.get(name, HISTORY).or(parts.get(name, DETAILS)).is_some()
}

/// Newest first.
pub fn history(server: &mut dyn Server, name: &str) -> Answer<Vec<PastRun>> {
    let log = state::data_in(server.rows(state::select_part(name, HISTORY))?).unwrap_or_default();
    Ok(lines::runs(&log).map(|(run, _)| run).collect())
}

/// The table may be one that this user has no grant on, so it is read only if it can matter.
pub fn outputs(server: &mut dyn Server, name: &str) -> Answer<Vec<Output>> {
    if history(server, name)?.is_empty() {
        return Ok(Vec::new());
    }
    let select = Statement::new("SELECT data FROM joblock_output WHERE name = ?", [name.into()]);
    let log = state::data_in(server.rows(select)?).unwrap_or_default();
    Ok(lines::outputs(&log).map(|(output, _)| output).collect())
}

pub fn migrate(server: &mut dyn Server, name: &str) -> Answer<()> {
    let kind = server.dialect().kind;
    for runs in history(server, name)?.chunks(RUNS_PER_TRANSACTION) {
        let mut transaction = Transaction::default();
        for run in runs {
            transaction.add(logs::run_row(name, run).or_leave(kind));
        }
        transaction.commit(server)?;
    }
    for output in outputs(server, name)? {
        server.run(logs::output_row(name, output.of, &output.bytes).or_leave(kind))?;
    }
    delete(server, name)
}

/// Those who could write `joblock_output` were not given the right to delete from it.
pub fn delete(server: &mut dyn Server, name: &str) -> Answer<()> {
    let empty = "UPDATE joblock_output SET data = '' WHERE name = ?";
    match server.run(Statement::new(empty, [name.into()])) {
        Ok(_) | Err(Fault::NoTable) => {
            server.run(state::delete(name, &[HISTORY, DETAILS])).map(drop)
        }
        Err(fault) => Err(fault),
    }
}

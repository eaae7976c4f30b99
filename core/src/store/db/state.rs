//! The table `joblock_state`: a row for each note of a job. The store's own has the empty name.

use std::collections::HashMap;

use super::address::Kind;
use super::fault::{Answer, Fault};
use super::link::Link;
use super::schema::with_tables;
use super::server::{self, Server, rows_in};
use super::statement::{NewRow, Reply, Statement, marks};
use super::value::Value;
use crate::model::name;
use crate::model::notes::{NoteKind, Notes};
use crate::store::{HOOKS_LEDGER, Rewrite};

/// An empty row that says that the job has one in `joblock_runs`, so that its deletion is noticed.
pub const HAS_RECORD: &str = "recorded";
/// Why a run went unrecorded, or empty once a later one has been recorded.
pub const UNRECORDED: &str = "unrecorded";
/// Of several who change one note at once, one succeeds in each round.
const MOST_ROUNDS: u32 = 1000;

/// What some jobs have in the table, by name and part.
#[derive(Default)]
pub struct Parts(HashMap<String, HashMap<String, Vec<u8>>>);

impl Parts {
    pub fn read(rows: Vec<Vec<Value>>) -> Self {
        let mut parts = Self::default();
        for row in rows {
            if let [name, part, data] = &row[..]
                && let Some((name, part)) = name.text().zip(part.text())
            {
                parts.0.entry(name).or_default().insert(part, data.bytes().unwrap_or_default());
            }
        }
        parts
    }

    pub fn get(&self, name: &str, part: &str) -> Option<&[u8]> {
        Some(self.0.get(name)?.get(part)?)
    }

    /// The notes of `name`, which is `job` or one of its slots.
    pub fn notes(&self, job: &str, name: &str, place: &str) -> Notes {
        let mut notes = Notes::default();
        for kind in NoteKind::ALL {
            let owner = match kind {
                NoteKind::PauseOfAll => "",
                NoteKind::Pause => job,
                _ => name,
            };
            notes.add(kind, self.get(owner, kind.as_str()).unwrap_or_default(), place);
        }
        notes.add_pause_of_bare_name(job, |notes, bare_name| {
            let pause = self.get(bare_name, NoteKind::Pause.as_str());
            notes.add(NoteKind::Pause, pause.unwrap_or_default(), place);
        });
        let cause = self.get(name, UNRECORDED).filter(|cause| !cause.is_empty());
        notes.unrecorded = cause.map(|cause| String::from_utf8_lossy(cause).into());
        notes
    }
}

/// The rows of these jobs, of their bare names and of the store itself. A history of format 1 is
/// long, and here it only matters that there is one. Ledgers may be longer still.
pub fn select(jobs: &[String]) -> Statement {
    let bare_names = jobs.iter().filter_map(|job| name::bare(job));
    let names: Vec<_> = jobs.iter().map(String::as_str).chain(bare_names).collect();
    let sql = format!(
        "SELECT name, part, CASE WHEN part <> 'history' THEN data END FROM joblock_state \
         WHERE name IN ('', {}) AND part NOT LIKE '{HOOKS_LEDGER}%'",
        marks(names.len())
    );
    Statement::new(sql, names.into_iter().map(Value::from))
}

pub fn select_part(name: &str, part: &str) -> Statement {
    let sql = "SELECT data FROM joblock_state WHERE name = ? AND part = ?";
    Statement::new(sql, [name.into(), part.into()])
}

/// What [`select_part`] has found.
pub fn data_in(rows: Vec<Vec<Value>>) -> Option<Vec<u8>> {
    rows.first()?.first()?.bytes()
}

pub fn row(name: &str, part: &str, data: &[u8]) -> NewRow {
    let columns = vec![("name", name.into()), ("part", part.into()), ("data", data.into())];
    NewRow { table: "joblock_state", key: &["name", "part"], columns }
}

/// Fails, and its transaction with it, unless the period is still the `old` one.
pub fn replace_period(name: &str, old: &[u8], new: &[u8], kind: Kind) -> Statement {
    let is_old = Statement::new("joblock_state.data = ?", [old.into()]);
    row(name, NoteKind::Period.as_str(), new).or_replace_if(kind, is_old, "data")
}

pub fn delete(name: &str, parts: &[&str]) -> Statement {
    let sql =
        format!("DELETE FROM joblock_state WHERE name = ? AND part IN ({})", marks(parts.len()));
    Statement::new(sql, [name].iter().chain(parts).map(|&text| text.into()))
}

/// Compares and sets, so that a client that stops holds no row.
pub fn rewrite(link: &Link, name: &str, kind: NoteKind, rewrite: Rewrite) -> Answer<()> {
    for _ in 0..MOST_ROUNDS {
        let select = select_part(name, kind.as_str());
        let (now, [found]) = link.ask(move |server| server::with_heartbeat(server, [select]))?;
        let old = data_in(rows_in(found)?);
        let Some(new) = rewrite(old.as_deref().unwrap_or_default(), now) else { return Ok(()) };
        let mut values = vec![new[..].into(), name.into(), kind.as_str().into()];
        values.extend(old.as_deref().map(Value::from));
        let sql = match old {
            None => "INSERT INTO joblock_state (data, name, part) VALUES (?, ?, ?)",
            Some(_) => "UPDATE joblock_state SET data = ? WHERE name = ? AND part = ? AND data = ?",
        };
        let write = Statement::new(sql, values);
        match link.ask(move |server| with_tables(server, |server| run(server, &write, kind))) {
            Ok(reply) if reply.matched > 0 => return Ok(()),
            Ok(_) | Err(Fault::Duplicate) => {}
            Err(fault) => return Err(fault),
        }
    }
    Err(Fault::Failed("others keep changing the row".into()))
}

/// A failover must not undo a pause, or its end. Other notes are not worth a wait for a standby.
fn run(server: &mut dyn Server, write: &Statement, kind: NoteKind) -> Answer<Reply> {
    if !NoteKind::PAUSES.contains(&kind) {
        return server.run(write.clone());
    }
    let statements = [Statement::plain("BEGIN"), write.clone(), Statement::plain("COMMIT")];
    match server.batch_replicated(&statements).into_iter().collect::<Answer<Vec<_>>>() {
        Ok(replies) => replies.into_iter().nth(1).ok_or_else(Fault::nonsense),
        Err(fault @ (Fault::Broken(_) | Fault::Unreplicated)) => Err(fault),
        Err(fault) => server.run(Statement::plain("ROLLBACK")).and(Err(fault)),
    }
}

//! A database lock that is held: its job's rows, and its release.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::address::Kind;
use super::fault::{Answer, Fault};
use super::inheritors::Inheritors;
use super::link::Link;
use super::runs::Row;
use super::server::{self, rows_in};
use super::state::{self, HAS_RECORD, Parts};
use super::statement::Statement;
use super::transaction::Transaction;
use super::value::Value;
use super::{blobs, jobs, logs, seats, unrecorded};
use crate::model::history::RunId;
use crate::model::notes::{self, NoteKind, Notes, Stop};
use crate::model::used_period::UsedPeriod;
use crate::store::{Carrier, CutOff, Ending, HOOKS_LEDGER, Hold, Loaded, Start, Timing, Wanted};
use crate::sys::{self, mutex};
use crate::warning::{warn, warn_if_terminal};
use crate::{Error, PastRun, Record, Result};

pub struct DatabaseHold {
    link: Arc<Link>,
    job: String,
    name: String,
    key: String,
    /// The statements that free what this holder has.
    unlocks: Vec<Statement>,
    /// What is stored, as this holder last read or wrote it.
    stored: Stored,
    /// What the run's start replaced.
    replaced: Stored,
    is_recorded: bool,
    lacks_marker: bool,
    has_unrecorded_sign: bool,
    has_blobs: bool,
    /// The link's thread has a reference too, for as long as it is looking for a newer one.
    stop: Arc<Mutex<Option<Stop>>>,
    polled: Instant,
    /// Set for `single_instance`.
    inheritors: Option<Inheritors>,
}

#[derive(Clone, Default)]
struct Stored {
    row: Option<Row>,
    period: Vec<u8>,
}

impl DatabaseHold {
    pub fn new(link: Arc<Link>, wanted: &Wanted, name: &str, key: String) -> Self {
        Self {
            unlocks: vec![(link.dialect.unlock)(&key, wanted.shared)],
            link,
            job: wanted.job.clone(),
            name: name.into(),
            key,
            stored: Stored::default(),
            replaced: Stored::default(),
            is_recorded: wanted.is_recorded,
            lacks_marker: false,
            has_unrecorded_sign: false,
            has_blobs: false,
            stop: Arc::default(),
            polled: Instant::now(),
            inheritors: None,
        }
    }

    /// Lets `pause --all` see a run that no row shows.
    pub fn take_seat(&mut self) -> Answer<()> {
        let seat = self.link.ask(seats::take)?;
        self.unlocks.push((self.link.dialect.unlock)(&seat, false));
        Ok(())
    }

    /// The work may go on without a record, so `pause --all` and monitors need other ways to know.
    fn show_as_unrecorded(&mut self, fault: &Fault) {
        let _ = self.take_seat();
        // After a conflict, the record is that of another run.
        if !matches!(fault, Fault::Conflict) {
            unrecorded::leave_sign(&self.link, &self.name, fault);
        }
    }

    fn kind(&self) -> Kind {
        self.link.dialect.kind
    }

    fn names(&self) -> Vec<String> {
        vec![self.job.clone(), self.name.clone()]
    }

    fn lost(&self, fault: Fault) -> Error {
        Error::lost(format_args!("\"{}\" in {}", self.name, self.link.place), &fault)
            .with_os_error(fault.raw_os_error())
    }

    /// A failed request costs only the record, unless the session has gone with it.
    fn error(&self, fault: Fault) -> Error {
        match self.link.ask(server::heartbeat) {
            Ok(_) => self.link.error("write joblock's tables in", &fault),
            Err(fault) => self.lost(fault),
        }
    }

    /// A transaction that begins with the record, and what will be stored once it has committed.
    fn writing(&self, record: &Record) -> (Transaction, Stored) {
        self.writing_row(self.row_of(record))
    }

    fn row_of(&self, record: &Record) -> Row {
        Row {
            record: Record { name: self.name.clone(), ..record.clone() },
            key: self.key.clone(),
            session: self.link.session,
            stops_within: Some(self.link.timing().stops_within()),
            pid_space: sys::pid_space(),
        }
    }

    fn writing_row(&self, row: Row) -> (Transaction, Stored) {
        let mut transaction = Transaction::default();
        transaction.add(row.replacing(self.stored.row.as_ref(), self.kind()));
        (transaction, Stored { row: Some(row), period: self.stored.period.clone() })
    }

    fn rewritten_period(&self, period: &UsedPeriod) -> Vec<u8> {
        let old = &self.stored.period;
        notes::rewritten(old, |_| Some(period.clone())).unwrap_or_else(|| old.clone())
    }

    fn replace_period(&self, new: &[u8]) -> Statement {
        state::replace_period(&self.name, &self.stored.period, new, self.kind())
    }

    fn commit(&mut self, transaction: Transaction, stored: Stored) -> Answer<()> {
        let committed = self.link.ask(move |server| transaction.commit(server));
        if matches!(committed, Ok(_) | Err(Fault::Unreplicated)) {
            self.stored = stored;
        }
        for (what, fault) in committed? {
            warn(self.link.error(&format!("{what} of \"{}\" in", self.name), &fault));
        }
        Ok(())
    }

    fn write_start(&mut self, start: &Start) -> Answer<()> {
        let (mut transaction, mut stored) = self.writing(start.record);
        // A run's number is a fencing token, so a failover must not give it again either.
        transaction.is_replicated = true;
        if let Some(period) = start.period {
            stored.period = self.rewritten_period(period);
            transaction.add(self.replace_period(&stored.period));
        }
        if let Some(run) = start.unlogged {
            let row = logs::run_row(&self.name, run);
            transaction.add_optional("keep the history", row.or_replace(self.kind()));
        }
        if self.lacks_marker {
            let row = state::row(&self.name, HAS_RECORD, &[]);
            transaction.add_optional("note the record", row.or_leave(self.kind()));
        }
        if self.has_unrecorded_sign {
            let row = unrecorded::cleared_sign(&self.name);
            transaction.add_optional("note the record", row.or_replace(self.kind()));
        }
        self.replaced = self.stored.clone();
        self.commit(transaction, stored)
    }

    /// An ending that is not written reads crashed, so it outwaits a short backup.
    fn write_ending(&mut self, ending: &Ending) -> Answer<()> {
        let (mut transaction, mut stored) = self.writing(ending.record);
        transaction.patience = self.link.timing().failover_after;
        if let Some(period) = ending.period {
            // After a failover that undid this, `retry_failed` would do the work again.
            transaction.is_replicated = true;
            stored.period = self.rewritten_period(period);
            transaction.add_optional("end the period", self.replace_period(&stored.period));
        }
        let run = logs::run_row(&self.name, ending.run);
        transaction.add_optional("keep the history", run.or_replace(self.kind()));
        if !ending.output.is_empty() {
            let output = logs::output_row(&self.name, ending.run.id(), ending.output);
            transaction.add_optional("keep the output", output.or_replace(self.kind()));
        }
        for statement in self.pruning(ending).unwrap_or_default() {
            transaction.add_optional("prune the history", statement);
        }
        let releases = ending.releases && self.inheritors.is_none();
        if releases {
            transaction.afterwards.clone_from(&self.unlocks);
        }
        match self.commit(transaction, stored) {
            Ok(()) | Err(Fault::Unreplicated) if releases => self.unlocks.clear(),
            Ok(()) | Err(Fault::Unreplicated) => {}
            Err(fault) => return Err(fault),
        }
        Ok(())
    }

    /// Output is large, so each run that adds some makes room for it.
    fn pruning(&self, ending: &Ending) -> Answer<Vec<Statement>> {
        let (prunes, size) = (ending.prunes, ending.output.len());
        if !prunes && size == 0 {
            return Ok(Vec::new());
        }
        let (name, run) = (self.name.clone(), ending.run.clone());
        self.link.ask(move |server| {
            let mut statements = logs::prune_output(server, &name, &run, size)?;
            if prunes {
                statements.extend(logs::prune_history(server, &name, &run)?);
            }
            Ok(statements)
        })
    }

    /// Runs that disagree about the job's `key` do not exclude each other, but the row shows it.
    fn check_key(&self) -> Result<()> {
        let Some(row) = self.stored.row.as_ref().filter(|row| row.key != self.key) else {
            return Ok(());
        };
        let keys = [row.key.clone()];
        let holders = self.link.ask(move |server| server.holders(&keys));
        if holders.map_err(|fault| self.error(fault))?.get(&row.key) == Some(&vec![row.session]) {
            let (name, key) = (&self.name, &row.key);
            return Err(Error::invalid(format_args!(
                "\"{name}\" is running under another key, {key}"
            )));
        }
        Ok(())
    }

    fn notes_in(&mut self, parts: &Answer<Parts>) -> Notes {
        if let Ok(parts) = parts {
            let period = parts.get(&self.name, NoteKind::Period.as_str());
            self.stored.period = period.unwrap_or_default().to_vec();
            self.lacks_marker = parts.get(&self.name, HAS_RECORD).is_none();
            self.has_blobs = blobs::are_left(parts, &self.name);
        }
        let notes = jobs::notes_in(parts, &self.job, &self.name, &self.link);
        self.has_unrecorded_sign = notes.unrecorded.is_some();
        notes
    }

    /// In a child. While the lock is free, a rival must not take the parent's death for the run's.
    fn name_this_process(&self) -> Answer<()> {
        let Some(row) = &self.stored.row else { return Ok(()) };
        let update = row.setting("pid", Value::count(Some(std::process::id())));
        self.link.open_another()?.ask(move |server| server.run(update)).map(drop)
    }

    /// A record that is none keeps its run number: a fencing token that started again would be
    /// refused for ever.
    fn blank_record(&self) -> Record {
        Record { run: self.stored.row.as_ref().and_then(|row| row.record.run), ..Record::default() }
    }
}

impl Hold for DatabaseHold {
    fn load(&mut self, _kinds: &[NoteKind]) -> Result<Loaded> {
        let names = self.names();
        let read = self.link.ask(move |server| jobs::read(server, &names));
        let jobs::Jobs { rows, parts, now } = read.map_err(|fault| self.lost(fault))?;
        let notes = self.notes_in(&parts);
        // Not for a table that is locked just now: this may be no start, or one that is not due.
        if let Err(fault @ Fault::Denied(_)) = &rows
            && self.is_recorded
        {
            self.show_as_unrecorded(fault);
        }
        let rows = rows.map_err(|fault| self.link.error("read joblock_runs in", &fault));
        let record = rows.and_then(|mut rows| {
            self.stored.row = rows.remove(&self.name);
            self.check_key()?;
            Ok(Some(self.stored.row.clone().unwrap_or_default().record))
        });
        Ok(Loaded { record, notes, now, visible: true })
    }

    fn cut_off_run(&self) -> Option<CutOff> {
        let row = self.stored.row.as_ref()?;
        let stops_within = row.time_to_stop(self.link.timing().stops_within())?;
        Some(CutOff { run: row.record.run, session: row.session, stops_within })
    }

    fn note_cut_off_run_has_stopped(&mut self) -> Result<()> {
        let Some(row) = &self.stored.row else { return Ok(()) };
        let update = row.setting("stops_within", Value::Real(Some(0.0)));
        let updated = self.link.ask(move |server| server.run(update));
        updated.map(drop).map_err(|fault| self.error(fault))
    }

    fn begin(&mut self, start: &Start) -> Result<()> {
        if let Err(fault) = self.write_start(start) {
            if matches!(fault, Fault::Unreplicated) {
                self.take_back()?;
            }
            self.show_as_unrecorded(&fault);
            return Err(self.error(fault));
        }
        let name = self.name.clone();
        if self.has_blobs
            && let Err(fault) = self.link.ask(move |server| blobs::migrate(server, &name))
        {
            warn_if_terminal(self.link.error("upgrade the job's history in", &fault));
        }
        Ok(())
    }

    fn take_back(&mut self) -> Result<()> {
        let Stored { row, period } = self.replaced.clone();
        // If that run was cut off, it has been waited for.
        let stops_within = Some(Duration::ZERO);
        let row = Row { stops_within, ..self.row_of(&row.unwrap_or_default().record) };
        let (mut transaction, stored) = self.writing_row(row);
        if period != self.stored.period {
            transaction.add(self.replace_period(&period));
        }
        self.commit(transaction, Stored { period, ..stored }).map_err(|fault| self.error(fault))
    }

    fn confirm(&mut self, kinds: &[NoteKind]) -> Result<(Timestamp, Notes)> {
        if kinds.is_empty() {
            let now = self.link.ask(server::heartbeat).map_err(|fault| self.lost(fault))?;
            return Ok((now, Notes::default()));
        }
        let select = state::select(&self.names());
        let read = self.link.ask(move |server| server::with_heartbeat(server, [select]));
        let (now, [parts]) = read.map_err(|fault| self.lost(fault))?;
        Ok((now, self.notes_in(&rows_in(parts).map(Parts::read))))
    }

    fn save(&mut self, record: &Record) -> Result<()> {
        let (transaction, stored) = self.writing(record);
        self.commit(transaction, stored).map_err(|fault| self.error(fault))
    }

    fn save_output(&mut self, run: RunId, output: &[u8]) -> Result<()> {
        let mut transaction = Transaction::default();
        transaction.add(logs::output_row(&self.name, run, output).or_replace(self.kind()));
        self.commit(transaction, self.stored.clone()).map_err(|fault| self.error(fault))
    }

    /// It does without characters that the database's encoding lacks.
    fn end(&mut self, ending: &Ending) -> Result<()> {
        let foreign_error = ending.run.error.as_ref().filter(|error| !error.is_ascii());
        let written = match (self.write_ending(ending), foreign_error) {
            (Err(Fault::Failed(_)), Some(error)) => {
                let error = Some(error.escape_default().to_string());
                let record = Record { error, ..ending.record.clone() };
                let run = PastRun::of(&record, ending.run.skipped);
                self.write_ending(&Ending { record: &record, run: &run, ..*ending })
            }
            (written, _) => written,
        };
        written.map_err(|fault| self.error(fault))
    }

    fn clear(&mut self) -> Result<()> {
        let (mut transaction, stored) = self.writing(&self.blank_record());
        transaction.add(state::delete(&self.name, &NoteKind::OF_RUNS.map(NoteKind::as_str)));
        transaction.add(state::delete(&self.name, &[HOOKS_LEDGER, state::UNRECORDED]));
        for table in logs::TABLES {
            let sql = format!("DELETE FROM {table} WHERE name = ?");
            transaction.add(Statement::new(sql, [self.name.as_str().into()]));
        }
        let (name, mut cleared) = (self.name.clone(), self.commit(transaction, stored));
        if self.has_blobs && cleared.is_ok() {
            cleared = self.link.ask(move |server| blobs::delete(server, &name));
        }
        cleared.map_err(|fault| self.error(fault))
    }

    /// Closing would free the lock too, but only some time after this has returned.
    fn release(mut self: Box<Self>) {
        if self.inheritors.as_ref().is_some_and(Inheritors::leave_session_to_any) {
            return;
        }
        let unlocks = std::mem::take(&mut self.unlocks);
        if !unlocks.is_empty() {
            let _ = self.link.ask(move |server| server::run_each(server, &unlocks));
        }
    }

    fn is_held(&mut self) -> bool {
        let is_inherited = self.inheritors.as_ref().is_some_and(Inheritors::include_this_process);
        is_inherited || self.link.is_alive()
    }

    /// Answers what was seen last, and has the link's thread look again once in a heartbeat.
    fn poll_stop(&mut self) -> Option<Stop> {
        let is_looking = Arc::strong_count(&self.stop) > 1;
        if !is_looking && self.polled.elapsed() >= self.link.timing().heartbeat() {
            self.polled = Instant::now();
            let (stop, name) = (self.stop.clone(), self.name.clone());
            let _ = self.link.post(move |server| {
                let rows = server.rows(state::select_part(&name, NoteKind::Stop.as_str()))?;
                let note = state::data_in(rows).unwrap_or_default();
                *mutex::lock(&stop) = serde_json::from_slice(&note).ok();
                Ok(())
            });
        }
        mutex::lock(&self.stop).clone()
    }

    fn carrier(&mut self) -> &mut dyn Carrier {
        self
    }
}

impl Drop for DatabaseHold {
    fn drop(&mut self) {
        if !self.link.is_ours() {
            // A child keeps its share for as long as it lives, even if it has failed to adopt the run.
            std::mem::forget(self.inheritors.take());
        }
    }
}

impl Carrier for DatabaseHold {
    fn timing(&self) -> Option<Timing> {
        let timing = self.link.timing();
        Some(Timing { patience: timing.patience, failover_after: timing.failover_after })
    }

    fn share_with_children(&mut self) {
        if self.inheritors.is_some() {
            return;
        }
        match Inheritors::from_now_on(&self.link) {
            Ok(inheritors) => self.inheritors = Some(inheritors),
            Err(fault) => warn(self.link.error("let forked children keep the lock in", &fault)),
        }
    }

    fn reclaim(&mut self) -> bool {
        !self.inheritors.as_ref().is_some_and(Inheritors::exist)
    }

    /// A child cannot use its parent's session, so it ends that to make way for one of its own.
    fn make_own(&mut self) -> bool {
        if self.link.is_ours() {
            return true;
        }
        if let Some(inheritors) = self.inheritors.as_ref().filter(|it| it.outlive_parent()) {
            self.name_this_process().unwrap_or_else(|fault| {
                warn_if_terminal(self.link.error("write joblock_runs in", &fault));
            });
            inheritors.end_session();
        }
        false
    }

    #[cfg(unix)]
    fn descriptors(&self) -> std::io::Result<Vec<std::os::fd::OwnedFd>> {
        let copy = self.link.ask(|server| Ok(server.socket().copy()));
        Ok(vec![copy.map_err(std::io::Error::other)??])
    }
}

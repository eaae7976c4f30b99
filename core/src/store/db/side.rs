//! The side tables: a row for each part of a job, with the bytes that its side file would have.
//!
//! `joblock_output` has the shape of `joblock_state`, and is apart so that monitors need not be
//! given it. The store's own pause has the empty name.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::link::Link;
use crate::side::{Part, Sides};
use crate::store::Change;
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::server::{Server, creating_table};
use crate::store::db::value::Value;
use crate::{Error, Result};

const STATE: &str = "joblock_state";
const OUTPUT: &str = "joblock_output";
/// Of several who change one note at once, one succeeds in each round.
const MOST_ROUNDS: u32 = 1000;
const ROW: &str = "WHERE name = ? AND part = ?";

/// A name, a part's name and its bytes.
type Rows = Vec<(String, String, Vec<u8>)>;

pub struct SideTables {
    link: Arc<Link>,
    /// The link's thread has the other reference for as long as a poll is under way.
    poll: Arc<Mutex<Poll>>,
    polled: Option<Instant>,
    latest: Vec<u8>,
}

#[derive(Default)]
struct Poll {
    data: Vec<u8>,
    has_failed: bool,
}

/// Some parts of several jobs.
pub struct Loaded {
    by_name: HashMap<String, Sides>,
    of_every_job: Sides,
}

impl Loaded {
    pub fn of(&self, name: &str) -> Sides {
        let own = self.by_name.get(name).map_or(&[][..], |sides| &sides.0);
        Sides([own, &self.of_every_job.0].concat())
    }
}

impl SideTables {
    pub fn new(link: Arc<Link>) -> Self {
        Self { link, poll: Arc::default(), polled: None, latest: Vec::new() }
    }

    /// The jobs that have run or been paused.
    pub fn names(&self) -> HashSet<String> {
        let parts = quoted(&[Part::Details, Part::History, Part::Pause]);
        let sql =
            format!("SELECT DISTINCT name FROM {STATE} WHERE part IN ({parts}) AND name <> ''");
        let rows = self.link.ask(move |server| server.query(&sql, &[])).unwrap_or_default();
        rows.into_iter().filter_map(|row| row[0].text()).collect()
    }

    /// Those of these jobs whose side data shows that they have run.
    pub fn have_run(&self, names: &[String]) -> HashSet<String> {
        if names.is_empty() {
            return HashSet::new();
        }
        let (names, parts) = (names.to_vec(), [Part::Details, Part::History]);
        // A job that was forgotten has rows, but empty ones.
        let first_byte = "SUBSTRING(data FROM 1 FOR 1)";
        let rows = self.link.ask(move |server| read(server, STATE, first_byte, &names, &parts));
        let rows = rows.unwrap_or_default().into_iter();
        rows.filter(|(.., data)| !data.is_empty()).map(|(name, ..)| name).collect()
    }

    pub fn load(&self, name: &str, parts: &[Part]) -> Sides {
        self.load_many(&[name.into()], parts).of(name)
    }

    pub fn load_many(&self, names: &[String], parts: &[Part]) -> Loaded {
        let mut loaded = Loaded { by_name: HashMap::new(), of_every_job: Sides::default() };
        for table in [STATE, OUTPUT] {
            let parts: Vec<_> = parts.iter().copied().filter(|&it| table_of(it) == table).collect();
            if parts.is_empty() {
                continue;
            }
            let (names, asked) = (names.to_vec(), parts.clone());
            match self.link.ask(move |server| read(server, table, "data", &names, &asked)) {
                Ok(rows) => loaded.add(rows, &parts),
                Err(Fault::NoTable) => {}
                Err(fault) => {
                    let error = self.error("read", table, fault);
                    loaded.of_every_job.0.extend(parts.iter().map(|&it| (it, Err(error.clone()))));
                }
            }
        }
        loaded
    }

    /// Answers what was seen last, and has the link's thread look again once in a heartbeat.
    pub fn poll(&mut self, name: &str, part: Part) -> Sides {
        if let Some(Ok(done)) = Arc::get_mut(&mut self.poll).map(Mutex::get_mut) {
            self.latest.clone_from(&done.data);
            if self.polled.is_none_or(|polled| polled.elapsed() >= self.link.timing().heartbeat()) {
                self.polled = Some(Instant::now());
                let (poll, name) = (self.poll.clone(), name.to_owned());
                let _ = self.link.post(move |server| match poll.lock() {
                    Ok(mut poll) => poll.refresh(server, name, part),
                    Err(_) => Ok(()),
                });
            }
        }
        Sides(vec![(part, Ok(self.latest.clone()))])
    }

    /// Compares and sets, so that a client that stops holds no row.
    pub fn update(&self, name: &str, part: Part, change: Change) -> Result<()> {
        let table = table_of(part);
        for _ in 0..MOST_ROUNDS {
            let sides = self.load(name, &[part]);
            let old = sides.bytes(part)?;
            let Some(new) = change(old) else { return Ok(()) };
            let (sql, values) = if sides.0.is_empty() {
                (insert(table), row_of(name, part, &new))
            } else {
                let mut values = row_of(name, part, &new);
                values.push(Value::Bytes(Some(old.to_vec())));
                (format!("UPDATE {table} SET data = ? {ROW} AND data = ?"), values)
            };
            // A period that a failover undid would be run twice.
            let written = self.write(table, move |server| match part {
                Part::Period => server.execute_replicated(&sql, &values),
                _ => server.execute(&sql, &values),
            });
            match written {
                Ok(0) | Err(Fault::Duplicate) => {}
                Ok(_) => return Ok(()),
                Err(fault) => return Err(self.error("write", table, fault)),
            }
        }
        Err(self.error("write", table, Fault::Failed("others keep changing the row".into())))
    }

    pub fn append(&self, name: &str, part: Part, line: &[u8]) -> Result<u64> {
        let (table, row) = (table_of(part), row_of(name, part, line));
        let length = self.write(table, move |server| server.append(table, &row));
        length.map_err(|fault| self.error("write", table, fault))
    }

    /// Only the job's holder writes a log, so there is nothing to compare.
    pub fn replace(&self, name: &str, part: Part, log: &[u8]) -> Result<()> {
        let (table, row) = (table_of(part), row_of(name, part, log));
        let written = self.write(table, move |server| {
            match server.execute(&format!("UPDATE {table} SET data = ? {ROW}"), &row)? {
                0 => server.execute(&insert(table), &row),
                matched => Ok(matched),
            }
        });
        written.map(drop).map_err(|fault| self.error("write", table, fault))
    }

    /// Makes the table if there is none.
    fn write<T: Send + 'static>(
        &self,
        table: &'static str,
        request: impl Fn(&mut dyn Server) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let sql = self.link.dialect.state_table.replace(STATE, table);
        self.link.ask(move |server| creating_table(server, &sql, table, request))
    }

    fn error(&self, action: &str, table: &str, fault: Fault) -> Error {
        let cause = match fault {
            Fault::Denied(_) | Fault::NoTable => format!(
                "{fault} (this user needs that table, and GRANT SELECT, INSERT, UPDATE on it, \
                 or only SELECT to monitor: see the stores page)"
            ),
            _ => fault.to_string(),
        };
        Error::store(&format!("{action} {table} in"), &self.link.place, cause)
            .with_os_error(fault.raw_os_error())
    }
}

impl Poll {
    fn refresh(&mut self, server: &mut dyn Server, name: String, part: Part) -> Answer<()> {
        if self.has_failed && !server.may_read(table_of(part))? {
            return Ok(());
        }
        let rows = read(server, table_of(part), "data", &[name], &[part]);
        self.has_failed = rows.is_err();
        self.data = rows?.pop().map(|(.., data)| data).unwrap_or_default();
        Ok(())
    }
}

impl Loaded {
    fn add(&mut self, rows: Rows, asked: &[Part]) {
        for (name, part, data) in rows {
            let is_it =
                |it: &&Part| it.as_str() == part && (**it == Part::PauseOfAll) == name.is_empty();
            match asked.iter().find(is_it) {
                Some(Part::PauseOfAll) => self.of_every_job.0.push((Part::PauseOfAll, Ok(data))),
                Some(&part) => self.by_name.entry(name).or_default().0.push((part, Ok(data))),
                None => {}
            }
        }
    }
}

fn table_of(part: Part) -> &'static str {
    if part == Part::Output { OUTPUT } else { STATE }
}

/// The data, the name and the part: the order in which the statements take them.
fn row_of(name: &str, part: Part, data: &[u8]) -> Vec<Value> {
    let name = if part == Part::PauseOfAll { "" } else { name };
    vec![Value::Bytes(Some(data.to_vec())), name.into(), part.as_str().into()]
}

fn insert(table: &str) -> String {
    format!("INSERT INTO {table} (data, name, part) VALUES (?, ?, ?)")
}

fn quoted(parts: &[Part]) -> String {
    parts.iter().map(|part| format!("'{}'", part.as_str())).collect::<Vec<_>>().join(", ")
}

/// These parts of these jobs and of the store itself, with the expression `data` for their bytes.
fn read(
    server: &mut dyn Server,
    table: &str,
    data: &str,
    names: &[String],
    parts: &[Part],
) -> Answer<Rows> {
    let (parts, marks) = (quoted(parts), ", ?".repeat(names.len()));
    let sql = format!(
        "SELECT name, part, {data} FROM {table} WHERE part IN ({parts}) AND name IN (''{marks})"
    );
    let names: Vec<_> = names.iter().map(|name| name.as_str().into()).collect();
    let row = |row: Vec<Value>| match &row[..] {
        [name, part, data] => Some((name.text()?, part.text()?, data.bytes().unwrap_or_default())),
        _ => None,
    };
    Ok(server.query(&sql, &names)?.into_iter().filter_map(row).collect())
}

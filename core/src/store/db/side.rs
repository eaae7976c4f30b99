//! The side tables: a row for each part of a job, with the bytes that its side file would have.
//!
//! `joblock_output` has the shape of `joblock_state`, and is apart so that monitors need not be
//! given it. The store's own pause has the empty name.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::link::Link;
use super::look::Jobs;
use super::server::{Answer, Dialect, Fault, Server, Value};
use crate::side::{Part, Sides};
use crate::store::Change;
use crate::{Error, Result, mutex};

const STATE: &str = "joblock_state";
const OUTPUT: &str = "joblock_output";
/// Of several who change one note at once, one succeeds in each round.
const MOST_ROUNDS: u32 = 1000;
const POLLING_TIME: Duration = Duration::from_secs(1);
const NAMES_PER_QUERY: usize = 500;

/// A name, a part's name and its bytes.
type Rows = Vec<(String, String, Vec<u8>)>;

pub struct SideTables {
    link: Arc<Link>,
    dialect: &'static Dialect,
    poll: Mutex<Poll>,
}

#[derive(Default)]
struct Poll {
    asked: Option<Instant>,
    answer: Option<Receiver<Answer<Rows>>>,
    latest: Vec<u8>,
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
    pub fn new(link: Arc<Link>, dialect: &'static Dialect) -> Self {
        Self { link, dialect, poll: Mutex::default() }
    }

    /// The jobs that have side data, and whether that shows that they have run.
    pub fn names(&self, jobs: &Jobs) -> HashMap<String, bool> {
        let (jobs, parts) = (jobs.clone(), [Part::Details, Part::History, Part::Pause]);
        let rows = self.link.ask(move |server| select(server, STATE, "''", &jobs, &parts));
        let mut names = HashMap::new();
        for (name, part, _) in rows.unwrap_or_default().into_iter().filter(|row| !row.0.is_empty())
        {
            *names.entry(name).or_default() |= part != Part::Pause.as_str();
        }
        names
    }

    pub fn load(&self, name: &str, parts: &[Part]) -> Sides {
        self.load_many(&one_job(name), parts).of(name)
    }

    pub fn load_many(&self, jobs: &Jobs, parts: &[Part]) -> Loaded {
        let mut loaded = Loaded { by_name: HashMap::new(), of_every_job: Sides::default() };
        for table in [STATE, OUTPUT] {
            let parts: Vec<_> = parts.iter().copied().filter(|&it| table_of(it) == table).collect();
            if parts.is_empty() {
                continue;
            }
            let (jobs, asked) = (jobs.clone(), parts.clone());
            match self.link.ask(move |server| select(server, table, "data", &jobs, &asked)) {
                Ok(rows) => loaded.add(rows, &parts),
                Err(fault) => {
                    let error = self.error("read", table, fault);
                    loaded.of_every_job.0.extend(parts.iter().map(|&it| (it, Err(error.clone()))));
                }
            }
        }
        loaded
    }

    /// The link's thread asks between its heartbeats.
    pub fn poll(&self, name: &str, part: Part) -> Sides {
        let mut poll = mutex::lock(&self.poll);
        match poll.answer.as_ref().map(Receiver::try_recv) {
            Some(Err(TryRecvError::Empty)) => {}
            Some(Ok(Ok(mut rows))) => {
                poll.latest = rows.pop().map(|(.., data)| data).unwrap_or_default();
                poll.answer = None;
            }
            // A user without the grant would put an error in the server's log at each try.
            Some(Ok(Err(_))) => {
                poll.asked = Some(Instant::now() + 30 * POLLING_TIME);
                poll.answer = None;
            }
            Some(Err(TryRecvError::Disconnected)) => poll.answer = None,
            None if poll.asked.is_none_or(|asked| asked.elapsed() >= POLLING_TIME) => {
                let job = one_job(name);
                let ask = move |server: &mut dyn Server| {
                    read(server, table_of(part), "data", &job, &[part])
                };
                poll.answer = self.link.post(ask).ok();
                poll.asked = Some(Instant::now());
            }
            None => {}
        }
        Sides(vec![(part, Ok(poll.latest.clone()))])
    }

    /// Compares and sets, so that a client that stops holds no row.
    pub fn update(&self, name: &str, part: Part, change: Change) -> Result<()> {
        let (table, id) = (table_of(part), id_of(name, part));
        for _ in 0..MOST_ROUNDS {
            let sides = self.load(name, &[part]);
            let old = sides.bytes(part)?;
            let Some(new) = change(old) else { return Ok(()) };
            let (id, new) = (id.clone(), Value::Bytes(Some(new)));
            let written = if sides.0.is_empty() {
                self.write(table, move |server| insert(server, table, &id, &new))?
            } else {
                let sql =
                    format!("UPDATE {table} SET data = ? WHERE name = ? AND part = ? AND data = ?");
                let values = [&[new][..], &id, &[Value::Bytes(Some(old.to_vec()))]].concat();
                self.write(table, move |server| Ok(server.execute(&sql, &values)? == 1))?
            };
            if written {
                return Ok(());
            }
        }
        Err(self.error("write", table, Fault::Failed("others keep changing the row".into())))
    }

    pub fn append(&self, name: &str, part: Part, line: &[u8]) -> Result<u64> {
        let (table, id) = (table_of(part), id_of(name, part));
        let line = Value::Bytes(Some(line.to_vec()));
        let joined = if self.dialect.name == "mysql" { "CONCAT(data, ?)" } else { "data || ?" };
        self.write(table, move |server| {
            let row = "WHERE name = ? AND part = ?";
            let values = [std::slice::from_ref(&line), &id].concat();
            if server.execute(&format!("UPDATE {table} SET data = {joined} {row}"), &values)? == 0 {
                insert(server, table, &id, &line)?;
            }
            // The sum makes it a bigint.
            let sql = format!("SELECT SUM(OCTET_LENGTH(data)) FROM {table} {row}");
            let length = &server.query_row(&sql, &id)?[0];
            let length = length.integer().or_else(|| length.text()?.parse().ok());
            length.map(i64::unsigned_abs).ok_or_else(Fault::nonsense)
        })
    }

    /// Makes the table if there is none.
    fn write<T: Send + 'static>(
        &self,
        table: &'static str,
        request: impl Fn(&mut dyn Server) -> Answer<T> + Send + 'static,
    ) -> Result<T> {
        let ddl = match self.dialect.name {
            "mysql" => include_str!("mysql_side.sql"),
            _ => include_str!("postgres_side.sql"),
        };
        let written = self.link.ask(move |server| match request(server) {
            Err(Fault::NoTable) => {
                // Of several who create it at once all but one may fail, `IF NOT EXISTS` or not.
                let created = server.execute(&ddl.replace(STATE, table), &[]);
                request(server).map_err(|fault| created.err().unwrap_or(fault))
            }
            written => written,
        });
        written.map_err(|fault| self.error("write", table, fault))
    }

    fn error(&self, action: &str, table: &str, fault: Fault) -> Error {
        let cure = match fault {
            Fault::Broken(_) => "",
            _ => {
                " (this user needs that table, with SELECT, INSERT and UPDATE: see the stores page)"
            }
        };
        Error::store(&format!("{action} {table} in"), &self.link.place, format!("{fault}{cure}"))
            .with_os_error(fault.raw_os_error())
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

fn id_of(name: &str, part: Part) -> [Value; 2] {
    [if part == Part::PauseOfAll { "" } else { name }.into(), part.as_str().into()]
}

fn one_job(name: &str) -> Jobs {
    Jobs::Named { names: vec![name.into()], key: None }
}

/// Like [`read`], with no table taken as no rows.
fn select(
    server: &mut dyn Server,
    table: &str,
    data: &str,
    jobs: &Jobs,
    parts: &[Part],
) -> Answer<Rows> {
    match read(server, table, data, jobs, parts) {
        Err(Fault::NoTable) => Ok(Vec::new()),
        rows => rows,
    }
}

/// These parts of these jobs and of the store itself, with the expression `data` for their bytes.
fn read(
    server: &mut dyn Server,
    table: &str,
    data: &str,
    jobs: &Jobs,
    parts: &[Part],
) -> Answer<Rows> {
    let parts: Vec<_> = parts.iter().map(|part| format!("'{}'", part.as_str())).collect();
    let sql =
        format!("SELECT name, part, {data} FROM {table} WHERE part IN ({})", parts.join(", "));
    let mut rows = Vec::new();
    match jobs {
        Jobs::All => rows = server.query(&sql, &[])?,
        Jobs::Named { names, .. } => {
            for names in names.chunks(NAMES_PER_QUERY) {
                let values: Vec<_> = names.iter().map(|name| name.as_str().into()).collect();
                let sql = format!("{sql} AND name IN (''{})", ", ?".repeat(names.len()));
                rows.extend(server.query(&sql, &values)?);
            }
        }
    }
    let text = |value: &Value| value.text().unwrap_or_default();
    Ok(rows
        .iter()
        .map(|row| (text(&row[0]), text(&row[1]), row[2].bytes().unwrap_or_default()))
        .collect())
}

/// Answers false if another process was quicker.
fn insert(server: &mut dyn Server, table: &str, id: &[Value], data: &Value) -> Answer<bool> {
    let sql = format!("INSERT INTO {table} (name, part, data) VALUES (?, ?, ?)");
    match server.execute(&sql, &[id, std::slice::from_ref(data)].concat()) {
        Err(Fault::Duplicate) => Ok(false),
        inserted => inserted.map(|_| true),
    }
}

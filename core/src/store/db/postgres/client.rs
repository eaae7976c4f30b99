//! Statements out, and rows back.

use std::io::{self, Read, Write};
use std::time::Duration;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::escape::escape_literal;
use postgres_protocol::message::backend::{DataRowBody, ErrorFields, Message};
use postgres_protocol::message::frontend;

use super::value::{self, Column};
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::statement::{Reply, Statement};
use crate::store::db::stream::Stream;
use crate::store::db::value::Value;

/// Pgpool-II sends a statement that starts with this to the primary alone.
const ON_THE_PRIMARY: &str = "/*NO LOAD BALANCE*/ ";
/// It does not answer from its cache a `SELECT` that asks the time.
const UNCACHED: &str = "WITH uncached AS (SELECT now()) ";
/// Far more than joblock stores in a row.
const LARGEST_MESSAGE: usize = 32 << 20;
const BINARY: i16 = 1;
const NOT_NULL_VIOLATION: &str = "23502";
const UNIQUE_VIOLATION: &str = "23505";
const INSUFFICIENT_PRIVILEGE: &str = "42501";
const UNDEFINED_COLUMN: &str = "42703";
const UNDEFINED_TABLE: &str = "42P01";
const LOCK_NOT_AVAILABLE: &str = "55P03";
const QUERY_CANCELED: &str = "57014";

pub struct Client {
    pub stream: Stream,
    /// The process and the secret that the server gave at the login.
    pub backend: (i32, i32),
    /// The server's major version.
    pub version: u32,
    /// As of the latest reply.
    pub is_in_transaction: bool,
    /// Set once there is a session to end.
    pub says_goodbye: bool,
    input: BytesMut,
    /// What goes out with the next request, and whether its reply has yet to be read.
    unsent: BytesMut,
    is_reply_owed: bool,
}

impl Client {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            backend: (0, 0),
            version: 0,
            is_in_transaction: false,
            says_goodbye: false,
            input: BytesMut::new(),
            unsent: BytesMut::new(),
            is_reply_owed: false,
        }
    }

    /// Runs one statement, with one of `values` for each `?`, in one round trip.
    pub fn query(&mut self, sql: &str, values: &[Value]) -> Answer<Reply> {
        self.send_queries(&[(sql, values)])?;
        self.reply()
    }

    /// Changes the session's settings at no cost of a round trip. If that fails, the session is over.
    pub fn set_with_next_request(&mut self, settings: &[(&str, String)]) -> Answer<()> {
        let call = |(name, value): &(&str, String)| {
            format!("set_config('{name}', {}, false)", escape_literal(value))
        };
        let calls: Vec<_> = settings.iter().map(call).collect();
        self.is_reply_owed = true;
        let sql = format!("SELECT {}", calls.join(", "));
        Ok(frontend::query(&routed(&sql), &mut self.unsent)?)
    }

    pub fn send_statements(&mut self, statements: &[Statement]) -> Answer<()> {
        let queries: Vec<_> = statements.iter().map(|it| (&*it.sql, &*it.values)).collect();
        self.send_queries(&queries)
    }

    /// Sends statements that make one transaction. The [`reply`](Self::reply) is the last one's.
    pub fn send_queries(&mut self, queries: &[(&str, &[Value])]) -> Answer<()> {
        self.send(|output| {
            for &(sql, values) in queries {
                let sql = numbered(&routed(sql));
                frontend::parse("", &sql, values.iter().map(value::type_of), output)?;
                let encode = |value, output: &mut BytesMut| Ok(value::encode(value, output));
                frontend::bind("", "", [BINARY], values, encode, [BINARY], output)
                    .map_err(|_| io::Error::other("a value is too large"))?;
                frontend::describe(b'P', "", output)?;
                frontend::execute("", 0, output)?;
            }
            frontend::sync(output);
            Ok(())
        })
    }

    /// Waits for the whole of the reply to arrive, or for `limit` of silence, and takes none of it.
    pub fn is_answered_within(&mut self, limit: Duration) -> Answer<bool> {
        let is_ready = |input: &[u8]| matches!(input, [.., b'Z', 0, 0, 0, 5, b'I' | b'T' | b'E']);
        let usual = self.stream.socket.get().read_timeout()?;
        self.stream.limit_reads(limit)?;
        let mut read = Ok(());
        while read.is_ok() && !is_ready(&self.input) {
            read = self.read();
        }
        self.stream.socket.get().set_read_timeout(usual)?;
        Ok(!read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock))
    }

    /// The last of the [`replies`](Self::replies).
    pub fn reply(&mut self) -> Answer<Reply> {
        self.replies().pop().unwrap_or_else(|| Ok(Reply::default()))
    }

    /// A reply to each statement that was sent, as far as the first that failed.
    pub fn replies(&mut self) -> Vec<Answer<Reply>> {
        if std::mem::take(&mut self.is_reply_owed)
            && let Err(fault) = self.reply()
        {
            return vec![Err(Fault::broken(fault))];
        }
        let mut replies = Vec::new();
        if let Err(fault) = self.read_replies(&mut replies) {
            replies.push(Err(fault));
        }
        replies
    }

    /// Reads to the end, also past a fault, so that the session can go on.
    fn read_replies(&mut self, replies: &mut Vec<Answer<Reply>>) -> Answer<()> {
        let (mut reply, mut columns, mut fault) = (Reply::default(), Vec::new(), None);
        loop {
            match self.receive()? {
                Message::NoticeResponse(_) => reply.has_warning = true,
                Message::RowDescription(body) => {
                    columns = body.fields().map(|field| Ok(Column::of(&field))).collect()?;
                }
                Message::DataRow(body) => match row(&body, &columns) {
                    Ok(row) => reply.rows.push(self.stream.admit(row)?),
                    Err(odd) => fault = Some(odd),
                },
                Message::CommandComplete(body) if fault.is_none() => {
                    let count = body.tag()?.rsplit(' ').next().and_then(|it| it.parse().ok());
                    reply.matched = count.unwrap_or(0);
                    self.stream.count(size_of::<Answer<Reply>>())?;
                    replies.push(Ok(std::mem::take(&mut reply)));
                }
                Message::ErrorResponse(body) => match fault_of(body.fields()) {
                    broken @ Fault::Broken(_) => return Err(broken),
                    failed => fault = Some(failed),
                },
                Message::ReadyForQuery(body) => {
                    self.is_in_transaction = body.status() != b'I';
                    return fault.map_or(Ok(()), Err);
                }
                _ => {}
            }
        }
    }

    pub fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Answer<()> {
        let mut output = std::mem::take(&mut self.unsent);
        write(&mut output)?;
        self.stream.write_all(&output)?;
        Ok(self.stream.flush()?)
    }

    /// The library would set aside whatever room a message claims, so it is given only whole ones.
    pub fn receive(&mut self) -> Answer<Message> {
        loop {
            if let Some(&[_kind, ref size @ ..]) = self.input.first_chunk::<5>() {
                let size = u32::from_be_bytes(*size) as usize;
                if size > LARGEST_MESSAGE {
                    return Err(Fault::nonsense());
                }
                if size < self.input.len() {
                    return Message::parse(&mut self.input)?.ok_or_else(Fault::nonsense);
                }
            }
            self.read()?;
        }
    }

    fn read(&mut self) -> io::Result<()> {
        let mut buffer = [0; 8192];
        let count = self.stream.read(&mut buffer)?;
        self.input.extend_from_slice(&buffer[..count]);
        Ok(())
    }
}

/// Without a goodbye, the server may log a lost connection.
impl Drop for Client {
    fn drop(&mut self) {
        if self.says_goodbye {
            self.unsent.clear();
            let _ = self.send(|output| {
                frontend::terminate(output);
                Ok(())
            });
        }
    }
}

/// `sql` in a form that no proxy takes for a read which a standby or a cache could answer.
fn routed(sql: &str) -> String {
    let uncached = if sql.starts_with("SELECT") { UNCACHED } else { "" };
    format!("{ON_THE_PRIMARY}{uncached}{sql}")
}

/// `sql` with `$1`, `$2`... for its question marks.
fn numbered(sql: &str) -> String {
    let mut parts = sql.split('?');
    let mut numbered = parts.next().unwrap_or_default().to_owned();
    for (part, number) in parts.zip(1..) {
        numbered += &format!("${number}{part}");
    }
    numbered
}

fn row(body: &DataRowBody, columns: &[Column]) -> Answer<Vec<Value>> {
    let ranges: Vec<_> = body.ranges().collect()?;
    if ranges.is_empty() || ranges.len() != columns.len() {
        return Err(Fault::nonsense());
    }
    let cells = ranges.into_iter().map(|range| body.buffer().get(range?));
    cells.zip(columns).map(|(cell, column)| column.decode(cell)).collect()
}

pub fn fault_of(mut fields: ErrorFields) -> Fault {
    let [mut severity, mut code, mut message] = [const { String::new() }; 3];
    while let Ok(Some(field)) = fields.next() {
        let text = String::from_utf8_lossy(field.value_bytes()).into();
        match field.type_() {
            // The second is never translated, but a pooler may leave it out.
            b'S' | b'V' => severity = text,
            b'C' => code = text,
            b'M' => message = text,
            _ => {}
        }
    }
    match &*code {
        _ if severity != "ERROR" => Fault::broken(message),
        UNDEFINED_TABLE => Fault::NoTable,
        UNDEFINED_COLUMN => Fault::NoColumn,
        NOT_NULL_VIOLATION => Fault::Conflict,
        UNIQUE_VIOLATION => Fault::Duplicate,
        INSUFFICIENT_PRIVILEGE => Fault::Denied(message),
        LOCK_NOT_AVAILABLE | QUERY_CANCELED => Fault::Blocked(message),
        _ => Fault::Failed(message),
    }
}

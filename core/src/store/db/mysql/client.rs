//! Statements out, and rows back, in the text protocol: one round trip each.

use std::io::{BufReader, Read, Write};

use mysql_common::constants::Command;
use mysql_common::io::ParseBuf;
use mysql_common::packets::Column;

use super::value;
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::server::Reply;
use crate::store::db::stream::Stream;
use crate::store::db::value::Value;

// The first byte of a packet, or of a cell.
pub const OK: u8 = 0x00;
const NULL: u8 = 0xfb;
const END: u8 = 0xfe;
const ERROR: u8 = 0xff;

/// The protocol splits anything larger, which is far more than joblock stores in a row.
pub const LARGEST_PACKET: u32 = 0xff_fffe;

const DUPLICATE_ENTRY: u16 = 1062;
const TABLE_ACCESS_DENIED: u16 = 1142;
const NO_SUCH_TABLE: u16 = 1146;
const LOCK_WAIT_TIMEOUT: u16 = 1205;
const DEADLOCK: u16 = 1213;

pub struct Client {
    stream: BufReader<Stream>,
    /// The number of the next packet, counted from the start of each command.
    sequence: u8,
    pub is_logged_in: bool,
}

impl Client {
    pub fn new(stream: Stream) -> Self {
        Self { stream: BufReader::new(stream), sequence: 0, is_logged_in: false }
    }

    pub fn stream(&mut self) -> &mut Stream {
        self.stream.get_mut()
    }

    /// Whether the server has said more than was asked of it.
    pub fn has_unread_input(&self) -> bool {
        !self.stream.buffer().is_empty()
    }

    /// Runs one statement, with one of `values` for each `?`.
    pub fn query(&mut self, sql: &str, values: &[Value]) -> Answer<Reply> {
        self.command(Command::COM_QUERY, &value::fill_in(sql, values))?;
        let first = self.receive()?;
        if let [OK, rest @ ..] = &first[..] {
            return Ok(Reply { matched: count(rest)?, ..Reply::default() });
        }
        let mut columns = Vec::new();
        while let Some(packet) = self.next_of_list()? {
            columns.push(ParseBuf(&packet).parse(())?);
        }
        if columns.is_empty() {
            return Err(Fault::nonsense());
        }
        let mut rows = Vec::new();
        while let Some(packet) = self.next_of_list()? {
            rows.push(row(&packet, &columns).ok_or_else(Fault::nonsense)?);
        }
        Ok(Reply { rows, ..Reply::default() })
    }

    fn command(&mut self, command: Command, text: &str) -> Answer<()> {
        self.sequence = 0;
        self.send(&[&[command as u8], text.as_bytes()].concat())
    }

    pub fn send(&mut self, packet: &[u8]) -> Answer<()> {
        if packet.len() > LARGEST_PACKET as usize {
            return Err(Fault::Failed("the statement is too large".into()));
        }
        let [low, middle, high, ..] = packet.len().to_le_bytes();
        let framed = [&[low, middle, high, self.sequence], packet].concat();
        self.sequence = self.sequence.wrapping_add(1);
        self.stream().write_all(&framed)?;
        Ok(self.stream().flush()?)
    }

    /// The next packet, unless it is an error.
    pub fn receive(&mut self) -> Answer<Vec<u8>> {
        let mut header = [0; 4];
        self.stream.read_exact(&mut header)?;
        let [low, middle, high, sequence] = header;
        let size = u32::from_le_bytes([low, middle, high, 0]);
        if size > LARGEST_PACKET {
            return Err(Fault::nonsense());
        }
        self.sequence = sequence.wrapping_add(1);
        let mut packet = vec![0; size as usize];
        self.stream.read_exact(&mut packet)?;
        let [ERROR, low, high, rest @ ..] = &packet[..] else { return Ok(packet) };
        // Once the client has introduced itself, an SQL state comes before the message.
        let ([b'#', _, _, _, _, _, message @ ..] | message) = rest;
        let message = String::from_utf8_lossy(message).into();
        Err(match u16::from_le_bytes([*low, *high]) {
            NO_SUCH_TABLE => Fault::NoTable,
            DUPLICATE_ENTRY => Fault::Duplicate,
            TABLE_ACCESS_DENIED => Fault::Denied(message),
            LOCK_WAIT_TIMEOUT | DEADLOCK => Fault::Blocked(message),
            _ => Fault::Failed(message),
        })
    }

    /// A row that starts like the end of the list is a longer packet.
    fn next_of_list(&mut self) -> Answer<Option<Vec<u8>>> {
        let packet = self.receive()?;
        let is_end = packet.first() == Some(&END) && packet.len() < 9;
        Ok((!is_end).then_some(packet))
    }
}

/// Without a goodbye, the server logs an aborted connection.
impl Drop for Client {
    fn drop(&mut self) {
        if self.is_logged_in {
            let _ = self.command(Command::COM_QUIT, "");
        }
    }
}

fn count(bytes: &[u8]) -> Answer<u64> {
    ParseBuf(bytes).checked_eat_lenenc_int().ok_or_else(Fault::nonsense)
}

fn row(packet: &[u8], columns: &[Column]) -> Option<Vec<Value>> {
    let (mut cells, mut row) = (ParseBuf(packet), Vec::with_capacity(columns.len()));
    for column in columns {
        if cells.0.first() == Some(&NULL) {
            cells.skip(1);
            row.push(value::decode(None, column));
        } else {
            row.push(value::decode(Some(cells.checked_eat_lenenc_str()?), column));
        }
    }
    Some(row)
}

//! Statements out, and rows back, in the text protocol: one round trip for a batch.

use std::io::{BufReader, Read, Write};

use mysql_common::constants::Command;
use mysql_common::io::ParseBuf;
use mysql_common::packets::Column;

use super::value;
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::statement::{Reply, Statement};
use crate::store::db::stream::Stream;
use crate::store::db::value::Value;

// The first byte of a packet, or of a cell.
pub const OK: u8 = 0x00;
const NULL: u8 = 0xfb;
const END: u8 = 0xfe;
const ERROR: u8 = 0xff;

/// The protocol splits anything larger, which is far more than joblock stores in a row.
pub const LARGEST_PACKET: u32 = 0xff_fffe;

/// The bit of a status that says that another reply follows.
const MORE_RESULTS: u16 = 8;

const COLUMN_CANNOT_BE_NULL: u16 = 1048;
const NO_SUCH_COLUMN: u16 = 1054;
const DUPLICATE_ENTRY: u16 = 1062;
const TABLE_ACCESS_DENIED: u16 = 1142;
const NO_SUCH_TABLE: u16 = 1146;
const LOCK_WAIT_TIMEOUT: u16 = 1205;
const DEADLOCK: u16 = 1213;

pub struct Client {
    stream: BufReader<Stream>,
    /// The number of the next packet, counted from the start of each command.
    sequence: u8,
    /// Set once there is a session to end.
    pub says_goodbye: bool,
}

impl Client {
    pub fn new(stream: Stream) -> Self {
        Self { stream: BufReader::new(stream), sequence: 0, says_goodbye: false }
    }

    pub fn stream(&mut self) -> &mut Stream {
        self.stream.get_mut()
    }

    /// Whether the server has said more than was asked of it.
    pub fn has_unread_input(&self) -> bool {
        !self.stream.buffer().is_empty()
    }

    /// A reply to each statement, as far as the first that fails.
    pub fn batch(&mut self, statements: &[Statement]) -> Vec<Answer<Reply>> {
        let mut replies = Vec::new();
        if let Err(fault) = self.run_all(statements, &mut replies) {
            replies.push(Err(fault));
        }
        replies
    }

    fn run_all(
        &mut self,
        statements: &[Statement],
        replies: &mut Vec<Answer<Reply>>,
    ) -> Answer<()> {
        let texts: Vec<_> =
            statements.iter().map(|it| value::fill_in(&it.sql, &it.values)).collect();
        self.command(Command::COM_QUERY, &texts.join("; "))?;
        loop {
            let (reply, status) = self.reply()?;
            self.stream().count(size_of::<Answer<Reply>>())?;
            replies.push(Ok(reply));
            if status & MORE_RESULTS == 0 {
                break;
            }
        }
        // A write whose reply is missing must not pass for one that was made.
        if replies.len() < statements.len() {
            return Err(Fault::nonsense());
        }
        Ok(())
    }

    /// One statement's reply, and the server's status after it.
    fn reply(&mut self) -> Answer<(Reply, u16)> {
        if let [OK, rest @ ..] = &self.receive()?[..] {
            return written(rest).ok_or_else(Fault::nonsense);
        }
        let mut columns = Vec::new();
        self.read_list(|packet, stream| {
            stream.count(size_of::<Column>())?;
            columns.push(ParseBuf(packet).parse(()).map_err(|_| Fault::nonsense())?);
            Ok(())
        })?;
        if columns.is_empty() {
            return Err(Fault::nonsense());
        }
        let mut reply = Reply::default();
        let status = self.read_list(|packet, stream| {
            let row = row(packet, &columns).ok_or_else(Fault::nonsense)?;
            reply.rows.push(stream.admit(row)?);
            Ok(())
        })?;
        Ok((reply, status))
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
            NO_SUCH_COLUMN => Fault::NoColumn,
            COLUMN_CANNOT_BE_NULL => Fault::Conflict,
            DUPLICATE_ENTRY => Fault::Duplicate,
            TABLE_ACCESS_DENIED => Fault::Denied(message),
            LOCK_WAIT_TIMEOUT | DEADLOCK => Fault::Blocked(message),
            _ => Fault::Failed(message),
        })
    }

    /// Gives `take` each packet of a list, and answers the status at its end. A row that starts like
    /// that end is a longer packet.
    fn read_list(&mut self, mut take: impl FnMut(&[u8], &mut Stream) -> Answer<()>) -> Answer<u16> {
        loop {
            match self.receive()?[..] {
                [END, _, _, low, high] => return Ok(u16::from_le_bytes([low, high])),
                ref packet => take(packet, self.stream())?,
            }
        }
    }
}

/// Without a goodbye, the server logs an aborted connection.
impl Drop for Client {
    fn drop(&mut self) {
        if self.says_goodbye {
            let _ = self.command(Command::COM_QUIT, "");
        }
    }
}

/// Reads the count of rows, the last id and the status.
fn written(packet: &[u8]) -> Option<(Reply, u16)> {
    let mut packet = ParseBuf(packet);
    let matched = packet.checked_eat_lenenc_int()?;
    packet.checked_eat_lenenc_int()?;
    Some((Reply { matched, ..Reply::default() }, packet.checked_eat_u16_le()?))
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

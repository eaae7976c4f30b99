//! What well-behaved servers say to the requests in [`servers`](super::servers).

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use self::Cell::{Bytes, Integer, Null, Real, Text, Time};
use super::pieces;

const SESSION: Cell = Integer(7);
const HEARTBEAT: &[Cell] = &[SESSION, Time, Integer(0)];
/// A reply with no rows.
const DONE: &[Cell] = &[];
const RUN: &[Cell] = &[
    Text("job"),
    Integer(1),
    Text("running"),
    Integer(4242),
    Text("web1"),
    Integer(3),
    Time,
    Null,
    Text("no route"),
    Integer(1),
    Integer(2),
    Time,
    Null,
    Real,
];
const READ: &[&[Cell]] = &[RUN, &[Text("job"), Text("details"), Bytes], HEARTBEAT];
const LOGS: [&[Cell]; 4] = [
    &[Time, Integer(3), Text("failed"), Time, Null, Integer(9), Integer(1), Null, Integer(0)],
    &[Time, Integer(3), Bytes],
    &[Time, Integer(3), Text("failed")],
    &[Time, Integer(3), Text("failed"), Integer(9)],
];

#[derive(Clone, Copy)]
enum Cell {
    Integer(i64),
    Text(&'static str),
    Real,
    Bytes,
    Time,
    Null,
}

pub mod postgres {
    use super::*;

    pub fn whole() -> Vec<u8> {
        let mut said = vec![message(b'R', b"\0\0\0\x05salt"), welcome(7)];
        // The second answer is to the settings.
        said.extend([identity(), answer(&[&[Text("on")]]), answer(READ)]);
        let lock_holders_and_stuck: [&[Cell]; 3] = [&[Integer(1)], &[SESSION, SESSION], &[SESSION]];
        said.extend(lock_holders_and_stuck.into_iter().chain(LOGS).map(|row| answer(&[row])));
        said.extend([answer(&[DONE; 4]), answer(&[HEARTBEAT])]);
        pieces::join(&said)
    }

    /// The whole conversation, and some other beginnings.
    pub fn all() -> Vec<Vec<u8>> {
        let error = [message(b'E', b"SERROR\0C42703\0Mno\0\0"), message(b'Z', b"T")].concat();
        let scram = vec![
            message(b'R', b"\0\0\0\x0aSCRAM-SHA-256\0\0"),
            message(b'R', b"\0\0\0\x0br=nonce,s=c2FsdA==,i=4096"),
        ];
        let mut pooled = vec![welcome(8), identity(), welcome(9)];
        for _ in 0..2 {
            pooled.extend([answer(&[&[SESSION]]), answer(&[&[Integer(9), Integer(1)]])]);
            pooled.push(answer(&[&[SESSION]]));
        }
        pooled[7].clone_from(&error);
        pooled.extend([answer(&[DONE; 3]), answer(&[&[SESSION, Integer(0)]]), answer(&[DONE; 4])]);
        pooled.extend([answer(&[READ, &[DONE; 4]].concat()), error, answer(&[DONE; 4])]);
        vec![whole(), pieces::join(&scram), pieces::join(&pooled)]
    }

    fn welcome(process: u8) -> Vec<u8> {
        let key = [0, 0, 0, process, 1, 2, 3, 4];
        let version = b"server_version\x0017.2\0";
        [message(b'R', &[0; 4]), message(b'S', version), message(b'K', &key), message(b'Z', b"I")]
            .concat()
    }

    fn identity() -> Vec<u8> {
        answer(&[HEARTBEAT, &[Text("joblock")], &[Text("public"), Integer(1), Integer(1)]])
    }

    fn answer(rows: &[&[Cell]]) -> Vec<u8> {
        rows.iter().flat_map(|row| reply(row)).chain(message(b'Z', b"T")).collect()
    }

    fn reply(row: &[Cell]) -> Vec<u8> {
        let (mut columns, mut cells) = (vec![0, row.len() as u8], vec![0, row.len() as u8]);
        for cell in row {
            let (kind, bytes): (u32, Vec<u8>) = match *cell {
                Integer(integer) => (20, integer.to_be_bytes().into()),
                Text(text) => (25, text.into()),
                Real => (701, 1.5f64.to_be_bytes().into()),
                Bytes => (17, br#"{"slot":2}"#.into()),
                Time => (1184, (1i64 << 49).to_be_bytes().into()),
                Null => (23, Vec::new()),
            };
            columns.extend([&b"c\0"[..], &[0; 6], &kind.to_be_bytes(), &[0; 7], &[1]].concat());
            let size = if bytes.is_empty() { -1 } else { bytes.len() as i32 };
            cells.extend(size.to_be_bytes().into_iter().chain(bytes));
        }
        let end = message(b'C', b"SELECT 1\0");
        if row.is_empty() {
            return end;
        }
        [message(b'T', &columns), message(b'D', &cells), end].concat()
    }

    fn message(kind: u8, body: &[u8]) -> Vec<u8> {
        [&[kind][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
    }
}

pub mod mysql {
    use super::*;

    const NONCE: &[u8] = b"0123456789abcdefghijklmnopqrstuv";

    pub fn whole() -> Vec<u8> {
        let mut said = vec![greeting("mysql_native_password"), answer(&[DONE])];
        let identity: &[Cell] = &[SESSION, Time, Integer(0), Text("shop")];
        said.push(answer(&[&[Text("version"), Text("11.4.2-MariaDB")], DONE, identity]));
        let process = [SESSION, Null, Null, Null, Null, Integer(9), Null, Text(" joblock_runs")];
        said.extend([answer(READ), answer(&[&[Integer(1)], &[SESSION]]), answer(&[&[SESSION]])]);
        said.push(answer(&[&process]));
        said.extend(LOGS.map(|row| answer(&[row])));
        said.extend([answer(&[DONE; 3]), answer(&[HEARTBEAT])]);
        pieces::join(&said)
    }

    /// The whole conversation, and some other beginnings.
    pub fn all() -> Vec<Vec<u8>> {
        let rsa = b"0\x82\x01\x220\r\x06\t*\x86H\x86\xf7\r\x01\x01\x01\x05\0\x03\x82\x01\x0f\0\
            0\x82\x01\n\x02\x82\x01\x01\0";
        let key = BASE64_STANDARD.encode([&rsa[..], &[0xcd; 256], b"\x02\x03\x01\0\x01"].concat());
        let key = format!("\x01-----BEGIN PUBLIC KEY-----\n{key}\n-----END PUBLIC KEY-----\n");
        let denied = packet(b"\xff\x15\x04#28000Access denied");
        let conversation = |said: &[&[u8]]| {
            let mut pieces = vec![greeting("caching_sha2_password")];
            pieces.extend(said.iter().map(|body| packet(body)).chain([denied.clone()]));
            pieces::join(&pieces)
        };
        vec![
            whole(),
            conversation(&[&[b"\xfeclient_ed25519\0", NONCE].concat()]),
            conversation(&[&[b"\xfemysql_native_password\0", &NONCE[..20]].concat()]),
            conversation(&[b"\x01\x04", key.as_bytes()]),
        ]
    }

    /// More rows than a client has room for, each a packet of NULLs.
    #[cfg(test)]
    pub fn endless() -> Vec<u8> {
        let columns = [packet(&[1]), column(8, 63).repeat(1000), end(0)].concat();
        let rows = packet(&[0xfb; 1000]).repeat(9000);
        let login = [greeting("mysql_native_password"), answer(&[DONE])];
        pieces::join(
            &[&login[..], &[columns], &Vec::from_iter(rows.chunks(8000).map(Vec::from))].concat(),
        )
    }

    fn greeting(method: &str) -> Vec<u8> {
        let version = b"\x0a8.4.0\0\x07\0\0\0";
        let flags = b"\0\xff\xf7\x2d\x02\0\xff\x00\x15\0\0\0\0\0\0\0\0\0\0";
        let method = method.as_bytes();
        packet(&[version, &NONCE[..8], flags, &NONCE[8..20], b"\0", method, b"\0"].concat())
    }

    fn answer(rows: &[&[Cell]]) -> Vec<u8> {
        let status = |index: usize| if index + 1 < rows.len() { 8 } else { 0 };
        rows.iter().enumerate().flat_map(|(index, row)| reply(row, status(index))).collect()
    }

    fn reply(row: &[Cell], status: u8) -> Vec<u8> {
        if row.is_empty() {
            return packet(&[0, 1, 0, status, 0, 0, 0]);
        }
        let (mut columns, mut cells) = (packet(&[row.len() as u8]), Vec::new());
        for cell in row {
            let (kind, character_set, text) = match *cell {
                Integer(integer) => (8, 63, integer.to_string()),
                Text(text) => (253, 45, text.into()),
                Real => (5, 63, "1.5".into()),
                Bytes => (252, 63, r#"{"slot":2}"#.into()),
                Time => (12, 63, "2026-01-02 03:04:05.678".into()),
                Null => (6, 63, String::new()),
            };
            columns.extend(column(kind, character_set));
            cells.push(if text.is_empty() { 0xfb } else { text.len() as u8 });
            cells.extend(text.bytes());
        }
        [columns, end(0), packet(&cells), end(status)].concat()
    }

    fn column(kind: u8, character_set: u8) -> Vec<u8> {
        let names = b"\x03def\0\0\0\x01c\0\x0c";
        packet(&[&names[..], &[character_set, 0, 0, 0, 0, 0, kind, 0, 0, 0, 0, 0]].concat())
    }

    fn end(status: u8) -> Vec<u8> {
        packet(&[0xfe, 0, 0, status, 0])
    }

    fn packet(body: &[u8]) -> Vec<u8> {
        [&(body.len() as u32).to_le_bytes()[..], body].concat()
    }
}

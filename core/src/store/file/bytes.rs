//! Reading and writing the bytes of a lock file.

use std::fs::File;
use std::io;

use crate::record::{Content, LIMIT};
use crate::sys;

/// The start of a file: no more than a record's limit, whatever its size.
#[derive(PartialEq)]
pub struct Head {
    bytes: Vec<u8>,
    whole: bool,
}

impl Head {
    pub fn read(file: &File) -> io::Result<Self> {
        let mut buffer = [0; LIMIT];
        let length = sys::read_from_start(file, &mut buffer)?;
        let whole = length < LIMIT || file.metadata()?.len() <= LIMIT as u64;
        Ok(Self { bytes: buffer[..length].to_vec(), whole })
    }

    pub fn content(&self) -> Content {
        Content::parse(&self.bytes, self.whole)
    }

    /// Puts `line` in place of what was read, unless that is somebody's data.
    ///
    /// Truncating first would show readers an empty file, and makes ext4 flush on close, which is
    /// 60 times slower. So this is one write, padded to cover the old content.
    pub fn overwrite(&self, file: &File, mut line: Vec<u8>) -> io::Result<()> {
        if Content::is_foreign(&self.bytes, self.whole) {
            return Err(io::Error::other(
                "it holds data that is not a lock record, and is left as it is",
            ));
        }
        line.resize(line.len().max(self.bytes.len().saturating_sub(1)), b' ');
        line.push(b'\n');
        sys::write_from_start(file, &line)?;
        if self.whole { Ok(()) } else { file.set_len(LIMIT as u64) }
    }
}

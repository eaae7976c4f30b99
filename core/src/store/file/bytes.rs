//! Reading and rewriting a small file in place.

use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

use crate::model::content::Content;
use crate::model::record::LIMIT;
use crate::sys::{self, LockFile};

/// The start of a file: no more than a record's limit, whatever its size.
#[derive(PartialEq)]
pub struct Head {
    pub bytes: Vec<u8>,
    pub whole: bool,
}

impl Head {
    pub fn read(file: &File) -> io::Result<Self> {
        let mut buffer = [0; LIMIT];
        let length = sys::read_at(file, &mut buffer, 0)?;
        let whole = length < LIMIT || file.metadata()?.len() <= LIMIT as u64;
        Ok(Self { bytes: buffer[..length].to_vec(), whole })
    }

    pub fn content(&self) -> Content {
        Content::parse(&self.bytes, self.whole)
    }

    pub fn is_foreign(&self) -> bool {
        Content::is_foreign(&self.bytes, self.whole)
    }

    /// Puts `line` in place of what was read.
    ///
    /// Truncating first would show readers an empty file, and makes ext4 flush on close, which is
    /// 60 times slower. So this is one write, padded to cover the old content.
    pub fn overwrite(&self, file: &File, mut line: Vec<u8>) -> io::Result<()> {
        line.resize(line.len().max(self.bytes.len().saturating_sub(1)), b' ');
        line.push(b'\n');
        sys::write_at(file, &line, 0)?;
        if self.whole { Ok(()) } else { file.set_len(LIMIT as u64) }
    }

    /// Puts back what was read, over whatever has been written since.
    pub fn restore(&self, file: &File) -> io::Result<()> {
        Self::read(file)?.overwrite(file, self.bytes.trim_ascii_end().to_vec())
    }
}

/// Whether the file's lock is won within `patience`.
pub fn lock_within(patience: Duration, file: &LockFile) -> io::Result<bool> {
    let try_once = || match file.try_lock(false) {
        Ok(false) => None,
        locked => Some(locked),
    };
    retry(patience, try_once).unwrap_or(Ok(false))
}

/// Whether `condition` comes true within `patience`.
pub fn comes_true(patience: Duration, mut condition: impl FnMut() -> bool) -> bool {
    retry(patience, || condition().then_some(())).is_some()
}

/// The first answer of `attempt`, which is tried again for as long as `patience`.
pub fn retry<T>(patience: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            None if start.elapsed() < patience => std::thread::sleep(Duration::from_micros(200)),
            answer => return answer,
        }
    }
}

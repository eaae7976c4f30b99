//! Standard error that is held back, in a temporary file with no name.

use std::fs::File;
use std::io::{Read, Seek, Write};

use super::CHUNK;
use super::stream::Stream;
use super::tail::Tail;

/// Past this, or on a full disk, only the end is held. The file may be in memory.
const LARGEST_FILE: usize = 32 << 20;

pub struct Spool {
    /// Unset if none could be made.
    file: Option<File>,
    room: usize,
    /// The end of what did not fit, and how much that was.
    overflow: Tail,
    overflowed: u64,
}

impl Spool {
    pub fn new() -> Self {
        let file = tempfile::tempfile().ok();
        Self { file, room: LARGEST_FILE, overflow: Tail::new(CHUNK), overflowed: 0 }
    }

    #[cfg(unix)]
    pub fn file(&self) -> Option<&File> {
        self.file.as_ref()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let fits = &bytes[..bytes.len().min(self.room)];
        let written = self.file.as_mut().and_then(|file| file.write(fits).ok()).unwrap_or(0);
        let rest = &bytes[written..];
        self.room = if rest.is_empty() { self.room - written } else { 0 };
        self.overflow.push(rest);
        self.overflowed += rest.len() as u64;
    }

    /// Prints all that is held. The run has failed already, so a stream that fails changes nothing.
    pub fn print(mut self) {
        if let Some(file) = &self.file {
            print_file(file);
        }
        let left_out = self.overflowed - self.overflow.bytes().len() as u64;
        if left_out > 0 {
            let notice = format!("\njoblock: {left_out} bytes left out\n");
            let _ = Stream::Errors.write(notice.as_bytes());
        }
        let _ = Stream::Errors.write(self.overflow.bytes());
    }
}

pub fn print_file(mut file: &File) {
    let mut buffer = vec![0; CHUNK];
    if file.rewind().is_ok() {
        while let Ok(count @ 1..) = file.read(&mut buffer) {
            let _ = Stream::Errors.write(&buffer[..count]);
        }
    }
}

//! Output that is held back, in a temporary file with no name.
//!
//! Each piece is its stream's number, its length and its bytes, so the two streams keep their order.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use super::CHUNK;
use super::stream::Stream;
use super::tail::Tail;

/// Past this, or on a full disk, only the end of each stream is held. The file may be in memory.
const LARGEST_FILE: usize = 32 << 20;

pub struct Spool {
    /// Unset if none could be made.
    file: Option<File>,
    room: usize,
    /// For each stream, the end of what did not fit, and how much that was.
    overflow: [(Tail, u64); 2],
}

impl Spool {
    pub fn new() -> Self {
        let overflow = Stream::BOTH.map(|_| (Tail::new(CHUNK), 0));
        Self { file: tempfile::tempfile().ok(), room: LARGEST_FILE, overflow }
    }

    #[cfg(unix)]
    pub fn file(&self) -> Option<&File> {
        self.file.as_ref()
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        let piece = || [&[stream as u8], &(bytes.len() as u32).to_ne_bytes()[..], bytes].concat();
        let size = bytes.len() + 5;
        if let Some(file) = &mut self.file
            && size <= self.room
            && file.write_all(&piece()).is_ok()
        {
            self.room -= size;
        } else {
            self.room = 0;
            let (tail, count) = &mut self.overflow[stream as usize];
            tail.push(bytes);
            *count += bytes.len() as u64;
        }
    }

    /// Prints all that is held. The run has failed already, so a stream that fails changes nothing.
    pub fn print(mut self) {
        if let Some(file) = &self.file {
            print_file(file);
        }
        for (stream, (tail, count)) in Stream::BOTH.into_iter().zip(&mut self.overflow) {
            let left_out = *count - tail.bytes().len() as u64;
            if left_out > 0 {
                let _ = stream.write(format!("\njoblock: {left_out} bytes left out\n").as_bytes());
            }
            let _ = stream.write(tail.bytes());
        }
    }
}

/// A piece that was cut short can only be the last, and is left out.
pub fn print_file(mut file: &File) {
    if file.rewind().is_ok() {
        let mut pieces = BufReader::new(file);
        while let Ok((stream, bytes)) = read_piece(&mut pieces) {
            let _ = stream.write(&bytes);
        }
    }
}

fn read_piece(file: &mut impl Read) -> io::Result<(Stream, Vec<u8>)> {
    let mut head = [0; 5];
    file.read_exact(&mut head)?;
    let [number, length @ ..] = head;
    let mut bytes = vec![0; u32::from_ne_bytes(length) as usize];
    file.read_exact(&mut bytes)?;
    Ok((Stream::BOTH[usize::from(number)], bytes))
}

//! For fuzzing: bytes that stand in for whatever this thread's connections would read.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;

thread_local!(static PIECES: RefCell<Option<VecDeque<Vec<u8>>>> = const { RefCell::new(None) });

/// No read during `action` goes past the end of a piece. An empty piece is a timeout.
pub fn during<T>(pieces: Vec<Vec<u8>>, action: impl FnOnce() -> T) -> T {
    PIECES.set(Some(pieces.into()));
    let result = action();
    PIECES.set(None);
    result
}

pub fn is_on() -> bool {
    PIECES.with_borrow(Option::is_some)
}

pub fn read(buffer: &mut [u8]) -> io::Result<usize> {
    PIECES.with_borrow_mut(|pieces| {
        let pieces = pieces.get_or_insert_default();
        let mut piece = pieces.pop_front().ok_or(io::ErrorKind::UnexpectedEof)?;
        if piece.is_empty() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        if piece.len() > buffer.len() {
            pieces.push_front(piece.split_off(buffer.len()));
        }
        buffer[..piece.len()].copy_from_slice(&piece);
        Ok(piece.len())
    })
}

//! One input in several pieces.

const SEPARATOR: [u8; 2] = [0xf5, 0xa5];

pub fn join(pieces: &[Vec<u8>]) -> Vec<u8> {
    pieces.join(&SEPARATOR[..])
}

pub fn join_texts(texts: &[&str]) -> Vec<u8> {
    join(&Vec::from_iter(texts.iter().map(|&text| text.into())))
}

/// There is always a first piece.
pub fn split(mut input: &[u8]) -> Vec<Vec<u8>> {
    let mut pieces = Vec::new();
    while let Some(end) = input.windows(2).position(|two| two == SEPARATOR) {
        pieces.push(input[..end].into());
        input = &input[end + 2..];
    }
    pieces.push(input.into());
    pieces
}

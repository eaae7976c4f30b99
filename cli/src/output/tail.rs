//! The end of what a job has printed.

use std::collections::VecDeque;

pub struct Tail {
    bytes: VecDeque<u8>,
    size: usize,
}

impl Tail {
    pub fn new(size: usize) -> Self {
        Self { bytes: VecDeque::new(), size }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let bytes = &bytes[bytes.len().saturating_sub(self.size)..];
        self.bytes.drain(..(self.bytes.len() + bytes.len()).saturating_sub(self.size));
        self.bytes.extend(bytes);
    }

    pub fn bytes(&mut self) -> &[u8] {
        self.bytes.make_contiguous()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_end_is_kept() {
        let mut tail = Tail::new(4);
        for (pushed, kept) in [("ab", "ab"), ("cde", "bcde"), ("", "bcde"), ("123456", "3456")] {
            tail.push(pushed.as_bytes());
            assert_eq!(tail.bytes(), kept.as_bytes());
        }
    }
}

//! The end of what a job has printed.

use std::collections::VecDeque;

use joblock::host;

/// The most of a line that goes into a run's `error`, in bytes.
const LONGEST_LINE: usize = 500;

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

    /// The last line that is not blank. A progress bar's carriage return ends a line too.
    pub fn last_line(&mut self) -> Option<String> {
        let text = without_colours(&String::from_utf8_lossy(self.bytes()));
        let line = text.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty())?;
        // Masked first: the cut could part a password from what shows it to be one.
        let line = host::mask_passwords(line);
        let start = line.ceil_char_boundary(line.len().saturating_sub(LONGEST_LINE));
        Some(if start == 0 { line } else { format!("…{}", &line[start..]) })
    }
}

fn without_colours(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_line(bytes: &[u8]) -> Option<String> {
        let mut tail = Tail::new(4096);
        tail.push(bytes);
        tail.last_line()
    }

    #[test]
    fn only_the_end_is_kept() {
        let mut tail = Tail::new(4);
        for (pushed, kept) in [("ab", "ab"), ("cde", "bcde"), ("", "bcde"), ("123456", "3456")] {
            tail.push(pushed.as_bytes());
            assert_eq!(tail.bytes(), kept.as_bytes());
        }
    }

    #[test]
    fn the_last_line_is_what_a_terminal_would_show() {
        for text in ["a\nfull", "a\r\nfull\r\n\r\n", "9%\rfull\n \n", "\x1b[31mfull\n\x1b[0m"] {
            assert_eq!(last_line(text.as_bytes()).as_deref(), Some("full"), "{text:?}");
        }
        assert_eq!(last_line(b"caf\xe9").as_deref(), Some("caf\u{fffd}"));
        assert_eq!(last_line(b"\n\n"), None);
    }

    #[test]
    fn a_long_line_keeps_its_end_and_no_password() {
        let line = last_line(format!("mysql://me:s3cret@db/{}!", "я".repeat(244)).as_bytes());
        let line = line.unwrap();
        assert!(line.starts_with('…') && line.ends_with('!') && !line.contains("ret"), "{line}");
    }
}

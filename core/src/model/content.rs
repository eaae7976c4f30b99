//! What a lock file's bytes are, which decides whether they may be overwritten.

use super::json::{SIGNATURE, trim};
use super::{format1, stamp};
use crate::Record;

/// What was found where a record belongs.
#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    /// Nothing, or only padding.
    Blank,
    /// A record of ours.
    Record(Record),
    /// A record of ours that no longer parses, and why.
    Damaged(String),
    /// A stamp that a hand-written recipe left.
    Stamp(Record),
    /// Anything else: somebody's data.
    Foreign,
}

impl Content {
    /// Reads the first bytes of a file, which are all of it if `whole`.
    pub fn parse(bytes: &[u8], whole: bool) -> Self {
        let text = trim(bytes);
        let signed = bytes.starts_with(SIGNATURE);
        if !whole && !signed {
            return Self::Foreign;
        }
        if text.is_empty() {
            return Self::Blank;
        }
        match read_record(text).map_err(|cause| cause.to_string()) {
            // An editor may have indented a record, and so lost its signature.
            Ok(record) if record.joblock.is_some() && text.starts_with(b"{") => {
                Self::Record(record)
            }
            Err(cause) if signed => Self::Damaged(cause),
            _ => stamp::parse(text).map_or(Self::Foreign, Self::Stamp),
        }
    }

    /// Whether [`parse`](Self::parse) would answer `Foreign`, without parsing a record of ours.
    pub fn is_foreign(bytes: &[u8], whole: bool) -> bool {
        !bytes.starts_with(SIGNATURE) && Self::parse(bytes, whole) == Self::Foreign
    }

    pub fn is_damaged(&self) -> bool {
        matches!(self, Self::Damaged(_))
    }

    /// The record, if it is one of ours.
    pub fn record(&self) -> Option<&Record> {
        if let Self::Record(record) = self { Some(record) } else { None }
    }

    /// The record or stamp, if it is one.
    pub fn into_record(self) -> Option<Record> {
        match self {
            Self::Record(record) | Self::Stamp(record) => Some(record),
            Self::Blank | Self::Damaged(_) | Self::Foreign => None,
        }
    }
}

fn read_record(text: &[u8]) -> Result<Record, Box<dyn std::error::Error>> {
    let text = str::from_utf8(text)?;
    Ok(format1::record(text).unwrap_or_else(|| serde_json::from_str(text))?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{State, seeded};

    const RECORD: &str = r#"{"joblock":2,"name":"a","status":"running","pid":7,"failures":0}"#;

    fn parse(text: &str) -> Content {
        Content::parse(text.as_bytes(), true)
    }

    #[test]
    fn padding_and_indentation_change_nothing() {
        assert!(matches!(parse(RECORD), Content::Record(Record { status: State::Running, .. })));
        for text in [
            format!("{RECORD}   \n\0\0"),
            format!("\u{feff}{}\r\n", RECORD.replace('{', "{\r\n  ")),
        ] {
            assert_eq!(parse(&text), parse(RECORD), "{text}");
        }
    }

    #[test]
    fn blank_and_damaged_files_are_ours() {
        assert_eq!([parse(""), parse(" \0\0\n")], [Content::Blank, Content::Blank]);
        assert!(matches!(parse(&RECORD[..20]), Content::Damaged(_)));
    }

    #[test]
    fn data_is_foreign() {
        for text in [
            r#"{"packages":[]}"#,
            r#"{"status":"ok"}"#,
            "[1]",
            "1.5",
            "-1",
            "0",
            "12 34",
            "7 dwarfs",
        ] {
            assert_eq!(parse(text), Content::Foreign, "{text}");
        }
        for start in ["   ", "4242  ", r#"{"status":"running"}"#] {
            assert_eq!(Content::parse(start.as_bytes(), false), Content::Foreign, "{start}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_bytes_can_be_read(kept in 0..=RECORD.len(), rest: Vec<u8>, whole: bool) {
            let bytes = [&RECORD.as_bytes()[..kept], &rest].concat();
            let foreign = Content::parse(&bytes, whole) == Content::Foreign;
            prop_assert_eq!(foreign, Content::is_foreign(&bytes, whole));
            prop_assert!(!(foreign && kept >= SIGNATURE.len()));
        }

        #[test]
        fn one_wrong_byte_leaves_a_record_ours(at in SIGNATURE.len()..RECORD.len(), byte: u8) {
            let mut bytes = RECORD.as_bytes().to_vec();
            bytes[at] = byte;
            prop_assert!(matches!(Content::parse(&bytes, true), Content::Record(_) | Content::Damaged(_)));
        }
    }
}

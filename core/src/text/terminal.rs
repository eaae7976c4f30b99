//! Users' own words, made safe to show.

use std::borrow::Cow;

/// `text` with an escape for whatever is invisible, moves a terminal's cursor or reorders its line.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape_unprintable(text, |c| c.escape_default().to_string())
}

/// The same JSON value, with those characters spelled as JSON's escapes.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    escape_unprintable(json, |c| {
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
    })
}

fn escape_unprintable(text: &str, escape: fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut shown = String::new();
    for c in text.chars() {
        if is_unprintable(c) {
            shown += &escape(c);
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

/// Controls, line separators, and Unicode's default-ignorable characters but for the variation
/// selectors that emoji need.
fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}'
            | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
            | '\u{e0000}'..='\u{e0fff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_shown_not_obeyed() {
        assert_eq!(printable("a\n\x1b[2J\u{9b}\u{202e}ไฟล์"), r"a\n\u{1b}[2J\u{9b}\u{202e}ไฟล์");
        assert_eq!(printable("a\u{200b}\u{feff}\u{e0041}❤️"), r"a\u{200b}\u{feff}\u{e0041}❤️");
    }

    #[test]
    fn json_keeps_its_value() {
        let text = "a\u{7f}\u{200f}\u{e0041}😀";
        let json = serde_json::to_string(text).unwrap();
        assert_eq!(printable_json(&json), r#""a\u007f\u200f\udb40\udc41😀""#);
        assert_eq!(serde_json::from_str::<String>(&printable_json(&json)).unwrap(), text);
    }
}

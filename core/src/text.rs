//! Text that people read: messages, ages, and users' own words made safe to show.

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

/// `text` with whatever could move a terminal's cursor or reorder its line spelled as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape_unprintable(text, |c| c.escape_default().to_string())
}

pub fn escape_unprintable(text: &str, escape: fn(char) -> String) -> Cow<'_, str> {
    fn is_unsafe(c: char) -> bool {
        c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    }
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut shown = String::new();
    for c in text.chars() {
        if is_unsafe(c) {
            shown += &escape(c);
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

/// A duration in its two largest units: `120ms`, `45s`, `5m 3s`, `2d 1h`.
pub fn age(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    match seconds {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m {}s", seconds % 60),
        3600..86_400 => format!("{hours}h {}m", minutes % 60),
        _ => format!("{days}d {}h", hours % 24),
    }
}

/// `text` with `***` for the password of every URL in it.
pub fn mask_passwords(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut masked = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| c.is_whitespace() || c == '"');
        let (url, rest) = piece.split_at(end.unwrap_or(piece.len()));
        let mut url = mask_parameters(url);
        if let Some(password) = password_of(&url) {
            url.replace_range(password, "***");
        }
        masked.extend(["://", &url, rest]);
    }
    masked
}

/// Where the password is in `user:password@host`. People leave `/` and `@` in passwords unescaped,
/// so it runs to the last `@`; but `host:80/@me` has none.
fn password_of(url: &str) -> Option<Range<usize>> {
    let end = url.rfind('@')?;
    let (user, password) = url[..end].split_once(':')?;
    let is_port = |text: &str| text.parse::<u16>().is_ok();
    let is_path = password.split_once('/').is_some_and(|(start, _)| is_port(start));
    (!user.contains(['/', '[']) && !is_path).then_some(user.len() + 1..end)
}

fn mask_parameters(url: &str) -> String {
    let mask = |parameter: &str| match parameter.split_once('=') {
        Some((key, _)) if key.to_ascii_lowercase().ends_with("password") => format!("{key}=***"),
        _ => parameter.to_owned(),
    };
    url.split('&').map(mask).collect::<Vec<_>>().join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_masked() {
        for (text, masked) in [
            ("no mysql://app:s3cret@db/x today", "no mysql://app:***@db/x today"),
            ("redis://:p@ss/w:rd@cache", "redis://:***@cache"),
            ("a://u:1@h,b://v:2@i", "a://u:***@h,b://v:***@i"),
            ("pg://h/db?password=a@b&user=me", "pg://h/db?password=***&user=me"),
            ("pg://h/db?user=me&sslpassword=x", "pg://h/db?user=me&sslpassword=***"),
        ] {
            assert_eq!(mask_passwords(text), masked);
        }
    }

    #[test]
    fn other_text_is_left_alone() {
        for text in ["http://host:8080/@me", "ssh://git@host:22", "http://h/a:b@c", "a:b@c", "://"]
        {
            assert_eq!(mask_passwords(text), text);
        }
    }

    #[test]
    fn escapes_are_shown_not_obeyed() {
        assert_eq!(printable("a\n\x1b[2J\u{9b}\u{202e}ไฟล์"), r"a\n\u{1b}[2J\u{9b}\u{202e}ไฟล์");
    }

    #[test]
    fn ages_have_two_units() {
        let shown = [0.12, 59.9, 303.0, 3600.0, 176_400.0].map(|s| age(Duration::from_secs_f64(s)));
        assert_eq!(shown, ["120ms", "59s", "5m 3s", "1h 0m", "2d 1h"]);
    }
}

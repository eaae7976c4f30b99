//! Keeping passwords out of messages and records.

use std::ops::Range;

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
}

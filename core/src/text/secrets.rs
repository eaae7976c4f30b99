//! Keeping secrets out of messages and records.

use std::ops::Range;

/// What joblock's own errors say, apart from names and causes.
const OWN_PHRASES: [&str; 10] = [
    "reached its time limit",
    "cut short",
    "stopped",
    "lost the lock",
    "lock was lost",
    "cannot write the job's output",
    "cannot start",
    "cannot run",
    "crashed",
    "panicked",
];

/// What anyone may be told of a run's error: its exit code, its signal, the class of its exception
/// or a phrase of joblock's own. It has nothing that the job said or printed.
pub fn gist(error: &str) -> &str {
    let head = error.split_once(": ").map_or(error, |(head, _)| head);
    let is_numbered = |start| head.strip_prefix(start).is_some_and(|it| it.parse::<i64>().is_ok());
    if is_numbered("exit code ") || is_numbered("killed by signal ") || is_class(head, error) {
        return head;
    }
    OWN_PHRASES.into_iter().find(|phrase| head.contains(phrase)).unwrap_or("failed")
}

/// A message can be one word too. So a word counts if it ends as classes do, or else if it is in
/// camel case and a message follows it.
fn is_class(head: &str, error: &str) -> bool {
    let is_path = head.chars().all(|c| c.is_ascii_alphanumeric() || "_.\\".contains(c));
    let class = head.rsplit(['.', '\\']).next().unwrap_or_default();
    let endings = ["Error", "Exception", "Interrupt", "Exit"];
    let is_camel_case = class.starts_with(|c: char| c.is_ascii_uppercase())
        && class.ends_with(|c: char| c.is_ascii_lowercase())
        && class.chars().all(|c| c.is_ascii_alphabetic());
    is_path && (endings.iter().any(|end| class.ends_with(end)) || (is_camel_case && head != error))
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
    fn a_gist_has_none_of_the_jobs_words() {
        for (error, expected) in [
            ("exit code 3: 401 for ?token=s3cret", "exit code 3"),
            ("killed by signal 9", "killed by signal 9"),
            ("subprocess.CalledProcessError: --password=s3cret", "subprocess.CalledProcessError"),
            ("App\\PaymentDeclined: card s3cret", "App\\PaymentDeclined"),
            ("KeyboardInterrupt", "KeyboardInterrupt"),
            ("\"job\" reached its time limit of 1h: s3cret", "reached its time limit"),
            ("cannot run mysql -ps3cret: not found", "cannot run"),
            ("exit code s3cret", "failed"),
            ("Swordfish", "failed"),
            ("AKIA5X2: denied", "failed"),
            ("bad token s3cret: ValueError", "failed"),
        ] {
            assert_eq!(gist(error), expected);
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

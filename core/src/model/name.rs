//! Job names, and the file names they map to. The mapping is file format: it never changes.

use std::fmt::Write;

use sha2::{Digest, Sha256};

use crate::{Error, Result};

pub const SUFFIX: &str = ".lock";
pub const MOST_SLOTS: u32 = 1000;
const MAX_NAME: usize = 512;
const MAX_STEM: usize = 200;
const KEPT_OF_LONG_STEM: usize = 150;

/// Refuses what is not a job's name.
pub fn check(name: &str) -> Result<()> {
    let problem = if name.is_empty() {
        "is empty".to_owned()
    } else if name.len() > MAX_NAME {
        format!("is too long: {} bytes, and the limit is {MAX_NAME}", name.len())
    } else if name.contains(char::is_control) {
        format!("\"{name}\" has a control character in it")
    } else {
        return Ok(());
    };
    Err(Error::invalid(format_args!("the job name {problem}")))
}

/// A job's name from a language whose strings are bytes.
pub fn name_from_bytes(name: &[u8]) -> Result<&str> {
    str::from_utf8(name)
        .map_err(|cause| Error::invalid(format_args!("the job name is not UTF-8: {cause}")))
}

/// The job whose lock and record are this slot of `name`.
pub fn of_slot(name: &str, slot: u32) -> String {
    if slot == 1 { name.to_owned() } else { format!("{name}#{slot}") }
}

/// The job and the slot that `name` would be, if it has the form of a second or later slot's.
pub fn as_slot(name: &str) -> Option<(&str, u32)> {
    let (job, slot) = name.rsplit_once('#')?;
    let slot = slot.parse().ok().filter(|slot| (2..=MOST_SLOTS).contains(slot))?;
    (of_slot(job, slot) == name).then_some((job, slot))
}

/// The job whose lock goes by `name`, if its record says that it is this `slot`.
pub fn job_of(name: &str, slot: Option<u32>) -> &str {
    match as_slot(name) {
        Some((job, own)) if slot == Some(own) => job,
        _ => name,
    }
}

/// The job that `--per-host` makes of `name`.
pub fn on_host(name: &str, host: &str) -> String {
    format!("{name}@{host}")
}

/// `NAME`, if `job` has the form `NAME@HOST`. The form alone decides, so that every host agrees.
pub fn bare(job: &str) -> Option<&str> {
    job.rsplit_once('@').map(|(name, _)| name).filter(|name| !name.is_empty())
}

/// Whether `name` is that job's, or its [`bare`] name.
pub fn covers(name: &str, job: &str) -> bool {
    name == job || bare(job) == Some(name)
}

/// The name of the job's lock file.
pub fn file_name(name: &str) -> String {
    let hazardous_start = name.starts_with('.') || is_dos_device(name);
    let mut file = String::with_capacity(name.len() + SUFFIX.len());
    for (index, byte) in name.bytes().enumerate() {
        let plain = byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if plain && !(index == 0 && hazardous_start) {
            file.push(byte.into());
        } else {
            let _ = write!(file, "%{byte:02X}");
        }
    }
    if file.len() > MAX_STEM {
        file.truncate(KEPT_OF_LONG_STEM);
        file.push('~');
        for byte in &Sha256::digest(name)[..16] {
            let _ = write!(file, "{byte:02x}");
        }
    }
    file + SUFFIX
}

/// The job that a lock file belongs to, as far as the file's name tells.
pub fn of_file(file: &str) -> String {
    let stem = file.strip_suffix(SUFFIX).unwrap_or(file);
    unescape(stem).filter(|name| file_name(name) == file).unwrap_or_else(|| stem.to_owned())
}

fn unescape(stem: &str) -> Option<String> {
    let mut pieces = stem.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (hex, plain) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(plain.bytes());
    }
    String::from_utf8(bytes).ok()
}

/// Windows opens a device for these names in any directory and with any extension.
fn is_dos_device(name: &str) -> bool {
    let is_any =
        |word: &[u8], of: &[&str]| of.iter().any(|w| word.eq_ignore_ascii_case(w.as_bytes()));
    match name.split('.').next().unwrap_or(name).as_bytes() {
        [port @ .., b'0'..=b'9'] => is_any(port, &["com", "lpt"]),
        word => is_any(word, &["con", "prn", "aux", "nul"]),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    #[test]
    fn known_file_names() {
        for (name, file) in [
            ("backup-2.db_x", "backup-2.db_x.lock"),
            ("a/b", "a%2Fb.lock"),
            ("a%2Fb", "a%252Fb.lock"),
            ("../up", "%2E.%2Fup.lock"),
            ("отчет", "%D0%BE%D1%82%D1%87%D0%B5%D1%82.lock"),
            ("nul", "%6Eul.lock"),
            ("COM1.x", "%43OM1.x.lock"),
            ("com10", "com10.lock"),
            ("console", "console.lock"),
        ] {
            assert_eq!(file_name(name), file);
        }
    }

    #[test]
    fn long_names_end_in_a_digest() {
        assert_eq!(file_name(&"a".repeat(200)), "a".repeat(200) + ".lock");
        assert_eq!(
            file_name(&"a".repeat(201)),
            "a".repeat(150) + "~a92efd82109373e58f9a2056dee01e80.lock"
        );
    }

    #[test]
    fn limits_are_in_bytes() {
        assert!(check(&"я".repeat(256)).is_ok());
        assert!(check(&("я".repeat(256) + "a")).unwrap_err().to_string().contains("512"));
    }

    #[test]
    fn a_bad_name_is_refused_with_its_cause() {
        assert!(check("").unwrap_err().to_string().contains("empty"));
        for name in ["a\nb", "a\r", "a\u{85}", "a\x1b[2J"] {
            let message = check(name).unwrap_err().to_string();
            assert!(message.contains("control"), "{message}");
            assert!(!message.contains(char::is_control), "{message:?}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_file_name_is_one_plain_component(name in r"\PC{1,128}|[./%a\\]{1,300}") {
            let file = file_name(&name);
            prop_assert!(file.len() <= MAX_STEM + SUFFIX.len() && !file.starts_with('.'));
            prop_assert!(file.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-.%~".contains(&b)));
        }

        #[test]
        fn a_short_name_can_be_read_back(name in r"\PC{1,16}|[./%2EFnul_]{1,8}") {
            prop_assert_eq!(of_file(&file_name(&name)), name);
        }

        #[test]
        fn long_names_with_one_start_stay_apart(start in r"\PC{70,120}", a: char, b: char) {
            let [first, second] = [a, b].map(|end| file_name(&format!("{start}{end}")));
            prop_assert_eq!(first == second, a == b);
        }
    }
}

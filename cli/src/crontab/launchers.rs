//! Programs that are on a line only to start another, as `nice` and `python3` are.

use super::variables::assignment;

/// Its words, the letters of its flags that take a value, and how many arguments of its own follow.
const LAUNCHERS: [(&str, &str, usize); 34] = [
    ("bash", "oO", 0),
    ("bundle exec", "", 0),
    ("chronic", "", 0),
    ("chrt", "", 1),
    ("command", "", 0),
    ("cronic", "", 0),
    ("dash", "o", 0),
    ("doas", "uC", 0),
    ("docker exec", "euw", 1),
    ("env", "uC", 0),
    ("exec", "", 0),
    ("flock", "wE", 1),
    ("ionice", "cn", 0),
    ("ksh", "o", 0),
    ("nice", "n", 0),
    ("nocache", "n", 0),
    ("node", "r", 0),
    ("nohup", "", 0),
    ("perl", "I", 0),
    ("php", "cd", 0),
    ("poetry run", "", 0),
    ("python", "WX", 0),
    ("retry", "dt", 0),
    ("ruby", "Ir", 0),
    ("run-one", "", 0),
    ("runuser", "ugGs", 0),
    ("setsid", "", 0),
    ("sh", "o", 0),
    ("su", "gGs", 1),
    ("sudo", "ugCD", 0),
    ("time", "fo", 0),
    ("timeout", "ks", 1),
    ("uv run", "p", 0),
    ("zsh", "o", 0),
];
const LONG_FLAGS_WITH_A_VALUE: [&str; 8] = [
    "--conflict-exit-code",
    "--env",
    "--kill-after",
    "--project",
    "--signal",
    "--timeout",
    "--user",
    "--wait",
];
pub const SHELLS: [&str; 7] = ["sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"];
/// What these start has another user's store, or another system's.
pub const SWITCHING_USER: [&str; 5] = ["doas", "docker", "runuser", "su", "sudo"];

pub enum Launched<'a> {
    /// A command, which may have assignments before it.
    Words(&'a [String]),
    ShellLine(&'a str),
    /// A program that is written on the line, as in `perl -e 'sleep 60'`.
    Code,
}

/// The program's name without its directory or its version: `php` for `/usr/bin/php8.2`.
pub fn program_of(words: &[String]) -> &str {
    let file = words.first().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
    file.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.')
}

/// What these words start, if they are a launcher's.
pub fn launched_by(words: &[String]) -> Option<Launched<'_>> {
    let program = program_of(words);
    let with_verb = format!("{program} {}", words.get(1)?);
    let (name, valued, mut own) =
        *LAUNCHERS.iter().find(|(name, ..)| *name == program || *name == with_verb)?;
    let takes_a_line = SHELLS.contains(&program) || ["flock", "runuser", "su"].contains(&program);

    let mut rest = &words[name.split(' ').count()..];
    while let Some((word, after)) = rest.split_first() {
        let letters = word.strip_prefix('-').filter(|letters| !letters.starts_with('-'));
        let last_letter = letters.and_then(|letters| letters.chars().last());
        if takes_a_line && (last_letter == Some('c') || word == "--command") {
            return after.first().map(|line| Launched::ShellLine(line));
        }
        if matches!((program, last_letter), ("perl" | "ruby" | "node", Some('e')))
            || matches!((program, &**word), ("php", "-r") | ("python", "-c"))
        {
            return Some(Launched::Code);
        }
        // In `-nw 5` the value is the next word, and in `-w5` it is not.
        let value_is_next = letters.is_some_and(|letters| {
            letters.find(|letter| valued.contains(letter)).is_some_and(|at| at + 1 == letters.len())
        });
        if value_is_next || LONG_FLAGS_WITH_A_VALUE.contains(&&**word) {
            rest = after.get(1..)?;
        } else if word.starts_with('-') {
            rest = after;
        } else if own > 0 {
            (rest, own) = (after, own - 1);
        } else if word.parse::<u32>().is_ok() {
            rest = after;
        } else {
            let is_command = rest.iter().any(|word| assignment(word).is_none());
            return is_command.then_some(Launched::Words(rest));
        }
    }
    None
}

/// How long a `flock` with these words waits for its lock, as `--wait` would be told.
pub fn wait_of_flock(words: &[String]) -> Option<String> {
    let mut wait = "inf";
    let mut words = words[1..].iter();
    while let Some(flag) = words.next().and_then(|word| word.strip_prefix('-')) {
        let (name, attached) = match flag.strip_prefix('-') {
            Some(long) => long.split_once('=').unwrap_or((long, "")),
            None => flag.split_at(flag.find(['w', 'E']).map_or(flag.len(), |at| at + 1)),
        };
        let is_long = flag.starts_with('-');
        if ["nb", "nonblock", "nonblocking"].contains(&name) || (!is_long && name.contains('n')) {
            return None;
        }
        let is_time = ["timeout", "wait"].contains(&name) || (!is_long && name.ends_with('w'));
        if is_time || name.ends_with('E') || name == "conflict-exit-code" {
            let value = if attached.is_empty() { words.next()? } else { attached };
            wait = if is_time { value } else { wait };
        }
    }
    // A time that we cannot read is still kept to by flock itself.
    match joblock::host::parse_duration(wait) {
        Ok(time) if time.is_zero() => None,
        Ok(_) if !wait.contains(' ') => Some(wait.into()),
        _ => Some("inf".into()),
    }
}

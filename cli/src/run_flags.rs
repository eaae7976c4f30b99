//! The flags of a `joblock run` one by one, and those that `JOBLOCK_OPTIONS` adds to them.
//!
//! Clap reads all of a command line or none of it. This goes on past a mistake.

use std::ffi::OsString;

use clap::{Arg, Args, Command};

use crate::args::Run;

pub const VARIABLE: &str = "JOBLOCK_OPTIONS";

/// What stands between `run` and `--`.
#[derive(Default)]
pub struct RunFlags {
    /// Each flag's long name, and its value.
    pub known: Vec<(String, Option<String>)>,
    /// The job's name, and whatever is a mistake.
    pub others: Vec<String>,
}

impl RunFlags {
    pub fn read(words: &[String]) -> Self {
        let run = Run::augment_args(Command::new("run"));
        let mut flags = Self::default();
        let mut words = words.iter().take_while(|word| *word != "--").cloned();
        while let Some(word) = words.next() {
            let Some((named, mut attached)) = flags_in(&word, &run) else {
                flags.others.push(word);
                continue;
            };
            for flag in named {
                let takes_value = flag.get_action().takes_values();
                let value = takes_value.then(|| attached.take().or_else(|| words.next()));
                let name = flag.get_long().unwrap_or_default();
                match value {
                    Some(None) => flags.others.push(word.clone()),
                    _ => flags.known.push((name.into(), value.flatten())),
                }
            }
        }
        flags
    }

    pub fn has(&self, name: &str) -> bool {
        self.known.iter().any(|(flag, _)| flag == name)
    }
}

/// The flags that a word names, as `-qw5` names two, and the value that is attached to the last.
fn flags_in<'a>(word: &str, run: &'a Command) -> Option<(Vec<&'a Arg>, Option<String>)> {
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long.split_once('=').map_or((long, None), |(a, b)| (a, Some(b.into())));
        let flag = run.get_arguments().find(|flag| flag.get_long() == Some(name))?;
        return (value.is_none() || flag.get_action().takes_values()).then(|| (vec![flag], value));
    }
    let mut letters = word.strip_prefix('-').filter(|letters| !letters.is_empty())?.chars();
    let mut named = Vec::new();
    for letter in letters.by_ref() {
        let flag = run.get_arguments().find(|flag| flag.get_short() == Some(letter))?;
        named.push(flag);
        if flag.get_action().takes_values() {
            break;
        }
    }
    let rest = letters.as_str();
    Some((named, (!rest.is_empty()).then(|| rest.strip_prefix('=').unwrap_or(rest).into())))
}

/// The flags in the variable's `text` that the line's own `words` leave standing, and the first
/// mistake in that text.
pub fn defaults(text: &str, words: &[String]) -> (Vec<String>, Option<String>) {
    let Some(given) = shlex::split(text.trim()) else {
        return (Vec::new(), Some(format!("{VARIABLE} has a quotation that is not closed")));
    };
    let (defaults, own) = (RunFlags::read(&given), RunFlags::read(words));
    let mistake = match defaults.others.first().and_then(|word| word.split('=').next()) {
        Some(flag) if flag.starts_with('-') => {
            Some(format!("{VARIABLE} has {flag}, which is not a whole flag of run"))
        }
        // The word may be part of a secret.
        Some(_) => {
            Some(format!("{VARIABLE} has a word that is no flag: quote a value that has spaces"))
        }
        None if defaults.has("command") || given.iter().any(|word| word == "--") => {
            Some(format!("{VARIABLE} is for flags: the command goes on the line"))
        }
        None => None,
    };

    let is_overruled = |name: &str| own.has(name) || (name == "store" && own.has("path"));
    let standing = defaults.known.into_iter().filter(|(name, _)| !is_overruled(name));
    let spell = |(name, value)| match value {
        Some(value) => format!("--{name}={value}"),
        None => format!("--{name}"),
    };
    (standing.map(spell).collect(), mistake)
}

/// Our command line, with the variable's flags in it if it is a `joblock run`.
pub fn with_defaults(arguments: &[OsString]) -> Result<Vec<OsString>, String> {
    let mut arguments = arguments.to_vec();
    let is_run = arguments.get(1).is_some_and(|word| word == "run");
    let Some(text) = std::env::var_os(VARIABLE).filter(|_| is_run) else { return Ok(arguments) };
    // A job or a hook that uses joblock itself has not asked for these flags.
    // SAFETY: no other thread has started.
    unsafe { std::env::remove_var(VARIABLE) };

    let text = text.into_string().map_err(|_| format!("{VARIABLE} is not UTF-8"))?;
    let words: Vec<_> = arguments[2..].iter().map(|word| word.to_string_lossy().into()).collect();
    let (flags, mistake) = defaults(&text, &words);
    arguments.splice(2..2, flags.into_iter().map(OsString::from));
    mistake.map_or(Ok(arguments), Err)
}

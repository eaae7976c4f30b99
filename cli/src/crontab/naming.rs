//! Choosing a name for a line's job.
//!
//! Any argument may be a password, so a name comes from the program, and from the task that a
//! known framework is given. A script keeps its extension: it may lock the bare name itself.

use std::collections::{HashMap, HashSet};

use super::steps::Step;

const LONGEST: usize = 32;
/// These prepare for the work, or feed it.
const NOT_THE_WORK: [&str; 20] = [
    ".", ":", "[", "[[", "cat", "cd", "command", "date", "echo", "export", "for", "mkdir",
    "printf", "set", "sleep", "source", "test", "ulimit", "umask", "yes",
];
const TASK_RUNNERS: [&str; 8] =
    ["artisan", "console", "django-admin", "manage.py", "occ", "rails", "rake", "run-parts"];

#[derive(Default)]
pub struct Names {
    taken: HashSet<String>,
    /// The last number that was put after each.
    numbers: HashMap<String, usize>,
}

impl Names {
    pub fn reserve(&mut self, name: &str) {
        self.taken.insert(name.to_lowercase());
    }

    /// A name that nothing has yet, even on a file system that ignores case. The `family`
    /// keeps it apart from the names of other crontabs that have the same store.
    pub fn choose(&mut self, steps: &[Step], family: Option<&str>) -> String {
        let mut stem = plain(&stem_of(steps));
        if let Some(family) = family.map(plain).filter(|family| *family != stem) {
            stem = format!("{family}-{stem}");
        }
        let number = self.numbers.entry(stem.clone()).or_insert(1);
        let mut name = stem.clone();
        while !self.taken.insert(name.to_lowercase()) {
            *number += 1;
            name = format!("{stem}-{number}");
        }
        name
    }
}

fn stem_of(steps: &[Step]) -> String {
    let is_work =
        |step: &&Step| !step.is_launcher && !NOT_THE_WORK.contains(&file_of(&step.words[0]));
    let Some(step) = steps.iter().find(is_work).or(steps.last()) else { return String::new() };
    let program = file_of(&step.words[0]);
    let task = step.words[1..].iter().find(|word| !word.starts_with('-'));
    // After a flag, it may be that flag's value.
    let is_sure = task == step.words.get(1) || program == "run-parts";
    match task.filter(|_| is_sure && TASK_RUNNERS.contains(&program)) {
        Some(task) => file_of(task.split(['[', '=']).next().unwrap_or_default()).into(),
        // A command that was quoted whole, or a URL that is run by mistake.
        None if step.words[0].contains("://") || step.words[0].contains([' ', '=']) => {
            String::new()
        }
        None => program.into(),
    }
}

fn file_of(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// Needs no quotes, and cannot be taken for a flag or a path.
fn plain(text: &str) -> String {
    let pieces = text.split(|letter: char| !letter.is_alphanumeric() && !"._".contains(letter));
    let joined = pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("-");
    let short: String = joined.chars().take(LONGEST).collect();
    match short.trim_matches(['.', '-']) {
        "" => "job".into(),
        name => name.into(),
    }
}

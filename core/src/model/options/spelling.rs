//! Naming an option in a message as the caller would write it.

use std::sync::OnceLock;

use super::table::{OPTIONS, OptionSpec};
use crate::sys;

static SPELL: OnceLock<fn(&OptionSpec) -> String> = OnceLock::new();

/// Has messages name each option as `spell` does. Only the first call in a process has any effect.
pub fn spell_options_with(spell: fn(&OptionSpec) -> String) {
    sys::without_forks(|| SPELL.get_or_init(|| spell));
}

impl OptionSpec {
    /// Its name as PHP and JavaScript spell it.
    pub fn camel_case(&self) -> String {
        let mut words = self.name.split('_');
        let mut name = words.next().unwrap_or_default().to_owned();
        for word in words {
            let (initial, rest) = word.split_at(1);
            name += &initial.to_uppercase();
            name += rest;
        }
        name
    }
}

/// `message` with each `[option]` in the caller's spelling. It must hold none of the user's text.
pub fn spelled(message: &str) -> String {
    let mut message = message.to_owned();
    for option in OPTIONS {
        let name = SPELL.get().map_or_else(|| option.name.to_owned(), |spell| spell(option));
        message = message.replace(&format!("[{}]", option.name), &name);
    }
    message
}

//! The variables that a line has, and its words once the shell has put their values in.

use joblock::host::Account;

/// Stands in a word for what only running the line could tell, such as `$(hostname)`.
pub const UNKNOWN: char = char::REPLACEMENT_CHARACTER;
/// Each `A=$A$A` on a line doubles a value.
const LONGEST_WORD: usize = 10_000;
const CRONS_PATH: &str = "/usr/bin:/bin";

#[derive(Clone)]
pub struct Variables<'a> {
    /// All of the crontab's variable lines.
    settings: &'a [(String, String)],
    /// How many of them are above this line.
    above: usize,
    crons: Vec<(String, String)>,
    /// Those that the line itself has set.
    own: Vec<(String, String)>,
}

impl<'a> Variables<'a> {
    pub fn new(settings: &'a [(String, String)], above: usize, account: Option<Account>) -> Self {
        let mut crons =
            vec![("PATH".into(), CRONS_PATH.into()), ("SHELL".into(), "/bin/sh".into())];
        if let Some(account) = account {
            crons.push(("HOME".into(), account.home.to_string_lossy().into()));
            crons.push(("LOGNAME".into(), account.name));
        }
        Self { settings, above, crons, own: Vec::new() }
    }

    /// A later one overrules an earlier one.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &(String, String)> {
        self.crons.iter().chain(&self.settings[..self.above]).chain(&self.own)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all().rfind(|(known, _)| known == name).map(|(_, value)| &**value)
    }

    /// Also looks in our own environment, which may be what cron itself was started with. That tells
    /// nothing of a variable that the crontab sets further down.
    pub fn get_or_inherited(&self, name: &str) -> Option<String> {
        match self.get(name) {
            Some(value) => Some(value.into()),
            None if self.is_set_anywhere(name) => None,
            None => std::env::var(name).ok(),
        }
    }

    /// Why `joblock run` would refuse this `JOBLOCK_STORE`.
    pub fn fault_of_store(&self) -> Option<&'static str> {
        let store = self.get("JOBLOCK_STORE").filter(|store| !store.is_empty())?;
        let is_usable = store.starts_with(['/', UNKNOWN]) || store.contains("://");
        let fault = "JOBLOCK_STORE is not a full path or a URL, and only a shell expands ~ or $HOME: \
            write it out";
        (!is_usable).then_some(fault)
    }

    pub fn is_set_anywhere(&self, name: &str) -> bool {
        self.settings.iter().any(|(known, _)| known == name)
    }

    pub fn set(&mut self, word: &str) {
        self.own.extend(assignment(word).map(|(name, value)| (name.into(), value.into())));
    }

    /// The arguments that one written word becomes.
    pub fn expand(&self, word: &str) -> Vec<String> {
        shlex::split(&self.with_values(word)).unwrap_or(vec![UNKNOWN.into()])
    }

    /// The word with each variable's value in its place, and still quoted.
    fn with_values(&self, word: &str) -> String {
        let mut text = String::new();
        let mut rest = word;
        if word == "~" || word.starts_with("~/") {
            text += &self.get("HOME").map_or(UNKNOWN.into(), quoted);
            rest = &word[1..];
        }
        let mut quote = None;
        while let Some(letter) = take_letter(&mut rest) {
            match (quote, letter) {
                (Some(open), _) if letter == open => quote = None,
                (Some('\''), _) => {}
                (None, '\'' | '"') => quote = Some(letter),
                (_, '\\') => {
                    text.push(letter);
                    text.extend(take_letter(&mut rest));
                    continue;
                }
                (_, '$' | '`') => {
                    let name = if letter == '$' { take_name(&mut rest) } else { None };
                    let value = name.and_then(|name| self.get(name));
                    let Some(value) = value.filter(|it| text.len() + it.len() < LONGEST_WORD)
                    else {
                        text.extend([UNKNOWN].into_iter().chain(quote));
                        break;
                    };
                    text += &match quote {
                        Some(_) => format!("\"{}\"", quoted(value)),
                        None if assignment(word).is_some() => quoted(value),
                        None => value.split_whitespace().map(quoted).collect::<Vec<_>>().join(" "),
                    };
                    continue;
                }
                _ => {}
            }
            text.push(letter);
        }
        text
    }
}

/// The name and the value in a word like `LANG=C`.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| !name.is_empty() && name.chars().all(is_of_a_name))
}

/// In single quotes, which are the ones that neither cron nor any shell looks into.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn is_of_a_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn take_letter(rest: &mut &str) -> Option<char> {
    let letter = rest.chars().next()?;
    *rest = &rest[letter.len_utf8()..];
    Some(letter)
}

/// What follows a `$`.
fn take_name<'t>(rest: &mut &'t str) -> Option<&'t str> {
    let (name, after) = match rest.strip_prefix('{') {
        Some(inside) => inside.split_once('}')?,
        None => rest.split_at(rest.find(|letter| !is_of_a_name(letter)).unwrap_or(rest.len())),
    };
    *rest = after;
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_expanded_as_the_shell_would() {
        let settings = [("A".into(), "it's  two".into()), ("HOME".into(), "/h".into())];
        let variables = Variables::new(&settings, 2, None);
        for (word, expected) in [
            ("$A", "it's|two"),
            ("\"<${A}>\"", "<it's  two>"),
            ("B=$A", "B=it's  two"),
            (r"'$A'\$A", "$A$A"),
            ("~/x", "/h/x"),
            ("\"a-$(b)\"", "a-\u{fffd}"),
            ("$UNSET/x", "\u{fffd}"),
        ] {
            assert_eq!(variables.expand(word).join("|"), expected);
        }
    }
}

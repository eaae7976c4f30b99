//! The options by name, for the front ends whose callers name them.

use std::ffi::OsString;
use std::time::Duration;

use jiff::Timestamp;

use self::OptionKind::*;
use crate::{Error, Options, Period, Result, text};

/// One option.
pub struct OptionSpec {
    /// As Rust, C and Python spell it.
    pub name: &'static str,
    /// What it takes.
    pub kind: OptionKind,
    /// Whether it means anything to a status.
    pub for_status: bool,
    set: fn(Options, Value) -> Result<Options>,
}

/// What an option takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OptionKind {
    /// A path or a URL.
    Path,
    /// Text or an integer.
    Key,
    /// A duration, by default zero.
    Duration,
    /// A duration, by default none.
    Limit,
    /// True or false.
    Flag,
    /// A positive integer.
    Count,
    /// A duration or a cron expression.
    Period,
    /// A moment.
    Time,
}

/// An option's value, as the caller's language had it.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Value {
    Text(OsString),
    Integer(i64),
    Seconds(f64),
    Flag(bool),
    Time(Timestamp),
}

/// Every option. PHP's parameters are in this order, so a new one goes last.
pub const OPTIONS: &[OptionSpec] = &[
    of_any_call("store", Path, |options, value| Ok(options.store(value.path()?))),
    of_any_call("path", Path, |options, value| Ok(options.path(value.path()?))),
    of_any_call("key", Key, |options, value| Ok(options.key(value.text()?))),
    of_a_run("wait", OptionKind::Duration, |options, value| Ok(options.wait(value.duration()?))),
    of_a_run("fail_open", Flag, |options, value| Ok(options.fail_open(value.flag()?))),
    of_any_call("stalled_after", Limit, |options, it| Ok(options.stalled_after(it.duration()?))),
    of_any_call("overdue_after", Limit, |options, it| Ok(options.overdue_after(it.duration()?))),
    of_a_run("once_per", OptionKind::Period, |options, it| Ok(options.once_per(it.period()?))),
    of_a_run("at", Time, |options, value| Ok(options.at(value.time()?))),
    of_a_run("retry_failed", Flag, |options, value| Ok(options.retry_failed(value.flag()?))),
    of_a_run("slots", Count, |options, value| Ok(options.slots(value.count()?))),
    of_a_run("shared", Flag, |options, value| Ok(options.shared(value.flag()?))),
    of_a_run("record", Flag, |options, value| Ok(options.record(value.flag()?))),
];

/// Sets one of [`OPTIONS`]. After an error, `options` is not to be used.
pub fn set_option(options: &mut Options, name: &str, value: Value) -> Result<()> {
    let Some(option) = OPTIONS.iter().find(|option| option.name == name) else {
        return Err(Error::invalid(format_args!("there is no option {name}")));
    };
    let changed = (option.set)(std::mem::take(options), value);
    *options = changed.map_err(|error| error.explaining(format_args!("invalid {name}")))?;
    Ok(())
}

const fn of_a_run(
    name: &'static str,
    kind: OptionKind,
    set: fn(Options, Value) -> Result<Options>,
) -> OptionSpec {
    OptionSpec { name, kind, for_status: false, set }
}

const fn of_any_call(
    name: &'static str,
    kind: OptionKind,
    set: fn(Options, Value) -> Result<Options>,
) -> OptionSpec {
    OptionSpec { for_status: true, ..of_a_run(name, kind, set) }
}

impl Value {
    /// Seconds, or a duration's text.
    pub fn duration(self) -> Result<Duration> {
        match self {
            Self::Seconds(seconds) => text::seconds("it", seconds),
            Self::Integer(seconds) => text::seconds("it", seconds as f64),
            other => text::parse_duration(&other.text()?),
        }
    }

    fn path(self) -> Result<OsString> {
        match self {
            Self::Text(path) => Ok(path),
            _ => Err(Error::invalid("expected text")),
        }
    }

    fn text(self) -> Result<String> {
        match self {
            Self::Integer(number) => Ok(number.to_string()),
            other => other.path()?.into_string().map_err(|_| Error::invalid("it is not UTF-8")),
        }
    }

    fn flag(self) -> Result<bool> {
        match self {
            Self::Flag(flag) => Ok(flag),
            _ => Err(Error::invalid("expected true or false")),
        }
    }

    fn count(self) -> Result<u32> {
        let count = self.text()?.trim().parse();
        count.map_err(|_| Error::invalid("expected a whole number from 1 to 1,000"))
    }

    fn period(self) -> Result<Period> {
        let period = match self {
            Self::Text(_) => Period::from(self.text()?),
            seconds => Period::from(seconds.duration()?),
        };
        period.edges()?;
        Ok(period)
    }

    fn time(self) -> Result<Timestamp> {
        match self {
            Self::Time(time) => Ok(time),
            Self::Seconds(seconds) => text::parse_time(&seconds.to_string()),
            other => text::parse_time(&other.text()?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_has_every_option_and_each_sets_its_own() {
        let shown = |options: &Options| format!("{options:?} {:?}", options.store);
        let fields = shown(&Options::new()).matches(": ").count() + 1;
        assert_eq!(OPTIONS.len(), fields);
        for option in OPTIONS {
            let value = match option.kind {
                Flag => Value::Flag(option.name != "record"),
                Time => Value::Integer(1_700_000_000),
                _ => Value::Text("2".into()),
            };
            let mut options = Options::new();
            set_option(&mut options, option.name, value).unwrap();
            let field = |options| {
                let all = shown(options);
                let start = all.find(&format!(" {}: ", option.name)).unwrap_or(all.len() - 4);
                all[start..].split(',').next().unwrap().to_owned()
            };
            assert_ne!(field(&options), field(&Options::new()), "{}", option.name);
        }
    }

    #[test]
    fn an_error_names_the_option() {
        let error = set_option(&mut Options::new(), "wait", Value::Seconds(-1.0)).unwrap_err();
        assert_eq!(error.to_string(), "invalid wait: it must be zero or more seconds, not -1");
    }
}

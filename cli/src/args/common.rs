//! The arguments that several commands share, and the flags that come from the table of options.

use std::marker::PhantomData;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint};
use joblock::Options;
use joblock::host::{OPTIONS, OptionKind, OptionSpec, Value, parse_duration};

#[derive(Args)]
pub struct Job {
    /// The job's name
    pub name: String,
    #[command(flatten)]
    pub place: Place,
}

#[derive(Args)]
pub struct Limits {
    /// A run older than this is stalled
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub stalled_after: Option<Duration>,
    /// No success for this long is overdue
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    overdue_after: Option<Duration>,
}

impl Limits {
    pub fn add_to(&self, mut options: Options) -> Options {
        if let Some(limit) = self.stalled_after {
            options = options.stalled_after(limit);
        }
        if let Some(limit) = self.overdue_after {
            options = options.overdue_after(limit);
        }
        options
    }
}

/// `--store`, `--path` and `--key`.
pub type Place = Flags<OfAPlace>;

/// Which of the table's options a command has flags for.
pub trait Choice {
    fn has(option: &OptionSpec) -> bool;
}

pub struct OfAPlace;

impl Choice for OfAPlace {
    fn has(option: &OptionSpec) -> bool {
        option.is_place()
    }
}

/// A flag for each chosen option.
pub struct Flags<C>(Options, PhantomData<C>);

impl<C> Flags<C> {
    pub fn options(&self) -> Options {
        self.0.clone()
    }
}

impl<C: Choice> Args for Flags<C> {
    fn augment_args(command: Command) -> Command {
        command.args(OPTIONS.iter().filter(|option| C::has(option)).map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<C: Choice> FromArgMatches for Flags<C> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(Options::new(), PhantomData);
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for option in OPTIONS.iter().filter(|option| C::has(option)) {
            if let Some(value) = given(option, matches) {
                let set = option.set(&mut self.0, value);
                set.map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, error))?;
            }
        }
        Ok(())
    }
}

/// The option's flag, for core's messages.
pub fn spelling(option: &OptionSpec) -> String {
    format!("--{}", long_name(option))
}

fn long_name(option: &OptionSpec) -> String {
    let name = option.name.replace('_', "-");
    if is_on_by_default(option) { format!("no-{name}") } else { name }
}

fn flag(option: &'static OptionSpec) -> Arg {
    let mut help = option.help.join("\n").replace('`', "").replace("infinity", "\"inf\"");
    if is_on_by_default(option) {
        help[..1].make_ascii_lowercase();
        help.insert_str(0, "Do not ");
    }
    let summary = help.lines().next().unwrap_or_default().trim_end_matches('.').to_owned();
    let flag = Arg::new(option.name).long(&*long_name(option).leak()).help(summary).long_help(help);

    let flag = match option.kind {
        OptionKind::Flag => return flag.action(ArgAction::SetTrue),
        OptionKind::Path => {
            flag.value_name(&*option.name.to_uppercase().leak()).value_hint(ValueHint::AnyPath)
        }
        OptionKind::Key => flag.value_name("KEY").allow_negative_numbers(true),
        OptionKind::Duration => flag.value_name("DURATION").allow_hyphen_values(true),
        OptionKind::Count => flag.value_name("N").allow_negative_numbers(true),
        OptionKind::Period => flag.value_name("PERIOD"),
        OptionKind::Time => flag.value_name("TIME"),
        OptionKind::Schedule => flag.value_name("CRON").action(ArgAction::Append),
        OptionKind::Zone => flag.value_name("ZONE"),
    };
    let check = |text| {
        let value = Value::Text(text);
        option.check(value.clone()).map(|()| value)
    };
    flag.value_parser(OsStringValueParser::new().try_map(check))
}

fn given(option: &OptionSpec, matches: &ArgMatches) -> Option<Value> {
    match option.kind {
        OptionKind::Flag if matches.get_flag(option.name) => {
            Some(Value::Flag(!is_on_by_default(option)))
        }
        OptionKind::Flag => None,
        OptionKind::Schedule => {
            let texts = matches.get_raw(option.name)?.map(|text| text.to_string_lossy().into());
            Some(Value::List(texts.collect()))
        }
        _ => matches.get_one(option.name).cloned(),
    }
}

/// Its flag turns it off, as `--no-record` does.
fn is_on_by_default(option: &OptionSpec) -> bool {
    option.default == Some("true")
}

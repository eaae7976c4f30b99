//! `joblock crontab convert`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use joblock::{Options, host};

use super::call::{self, Call};
use super::naming::Names;
use super::source::find_program;
use super::steps::{Step, steps_of};
use super::table::{Entry, Line, Table, When, account_of};
use super::variables::Variables;
use super::wrapping::{self, word_for};
use super::{hazards, launchers};
use crate::exit::Exit;
use crate::output::messages::say;
use crate::shell::syntax;

/// `-q`, since cron would mail the line about a skipped run. They are on each line, and not in
/// `JOBLOCK_OPTIONS`, since busybox's cron would not pass that on.
const FLAGS: &str = "-qk";
const WATCH_SCHEDULE: &str = "*/5 * * * *";

/// Lines are one job if they have the same user, command, input and variables.
type Work<'a> = (Option<&'a str>, &'a str, &'a str, usize);

struct Converter<'a> {
    table: &'a Table,
    for_hosts: bool,
    own_path: String,
    names: Names,
    jobs: HashMap<Work<'a>, String>,
    /// A line that is there twice is meant to run twice.
    seen: HashSet<(Work<'a>, &'a When)>,
    scheduled: HashSet<Work<'a>>,
    /// Those who have jobs, and so need a watch.
    users: BTreeSet<Option<&'a str>>,
    watching: BTreeSet<Option<&'a str>>,
}

pub fn convert(table: &Table, for_hosts: bool) -> Exit {
    let mut converter = Converter::new(table, for_hosts)?;
    let mut output = Vec::new();
    for line in &table.lines {
        let converted = converter.convert(line).unwrap_or_else(|reason| {
            say(table.about(line.number, format_args!("left as it is: {reason}")));
            None
        });
        output.extend(converted.as_ref().map_or(&*line.bytes, String::as_bytes));
        output.push(b'\n');
    }
    output.extend(converter.watch_lines().into_bytes());
    let written = io::stdout().write_all(&output).and_then(|()| io::stdout().flush());
    written.map_err(|cause| format!("cannot write the crontab: {cause}"))?;
    Ok(0)
}

impl<'a> Converter<'a> {
    fn new(table: &'a Table, for_hosts: bool) -> io::Result<Self> {
        let mut converter = Self {
            table,
            for_hosts,
            own_path: word_for(&own_path()?.to_string_lossy()),
            names: Names::default(),
            jobs: HashMap::new(),
            seen: HashSet::new(),
            scheduled: HashSet::new(),
            users: BTreeSet::from_iter((!table.source.is_system).then_some(None)),
            watching: BTreeSet::new(),
        };
        for (number, entry) in table.entries() {
            converter.take_stock(number, entry);
        }
        Ok(converter)
    }

    /// Notes what a line has that bears on the others.
    fn take_stock(&mut self, number: usize, entry: &'a Entry) {
        if entry.when != When::Reboot {
            self.scheduled.insert(self.work_of(entry));
        }
        let steps = steps_of(&entry.command, self.table.variables_of(entry)).unwrap_or_default();
        for step in steps.iter().filter(|step| call::is_joblock(step)) {
            if let Some(call) = Call::of(step) {
                self.names.reserve(call.name().unwrap_or_default());
                self.users.insert(entry.user.as_deref());
            } else if step.words.get(1).is_some_and(|word| word == "watch") {
                self.watching.insert(entry.user.as_deref());
                if !step.words.iter().any(|word| word.starts_with("--crontab")) {
                    say(self.table.about(number, "add --crontab, to hear of missed runs"));
                }
            }
        }
    }

    fn work_of(&self, entry: &'a Entry) -> Work<'a> {
        let above = &self.table.settings()[..entry.settings];
        let variables = above.iter().rposition(|(name, _)| !name.starts_with("MAIL"));
        let variables = variables.map_or(0, |last| last + 1);
        (entry.user.as_deref(), entry.command.trim_end(), &entry.input, variables)
    }

    /// The new line, if it needs one. The error says why it cannot have one.
    fn convert(&mut self, line: &'a Line) -> Result<Option<String>, String> {
        let Some(entry) = line.entry.as_ref()? else { return Ok(None) };
        let variables = self.table.variables_of(entry);
        let unreadable = |why| if entry.input.is_empty() { why } else { hazards::BARE_PERCENT };
        let steps = steps_of(&entry.command, variables.clone()).map_err(unreadable)?;
        if steps.iter().any(call::is_joblock) {
            return Ok(None);
        }
        if entry.command.contains("joblock run ") {
            return Err("it seems to use joblock already".into());
        }
        let text = str::from_utf8(&line.bytes).map_err(|_| "it is not UTF-8")?;
        let tokens = syntax::tokens(&entry.written).map_err(unreadable)?;
        let shell = variables.get("SHELL").unwrap_or_default();
        if let Some(hazard) = hazards::of_line(entry, &tokens, &steps, shell) {
            return Err(hazard.into());
        }
        check_store(entry.user.as_deref(), &variables)?;

        let against_pipefail = hazards::of_pipefail(entry, &steps, shell);
        let through = against_pipefail.as_ref().map(|_| shell);
        let arguments = wrapping::arguments(entry, &tokens, &steps, through);
        let flags = self.flags(entry, &steps, &variables).map_err(|error| error.to_string())?;
        let (joblock, name) = (self.joblock(&variables), self.name(entry, &steps, &variables));
        let command = format!("{joblock} run {name} {} {arguments}", flags.join(" "));
        if let Some(hazard) = hazards::of_converted(&command) {
            return Err(hazard.into());
        }
        if let Some(reason) = against_pipefail {
            let note = format_args!("only the last command of its pipe counts, since {reason}");
            host::warn_if_terminal(self.table.about(line.number, note));
        }
        self.users.insert(entry.user.as_deref());
        Ok(Some(format!("{}{command}", &text[..entry.start])))
    }

    fn name(&mut self, entry: &'a Entry, steps: &[Step], variables: &Variables) -> String {
        let family = self.family(variables);
        let family = family.as_deref();
        let work = self.work_of(entry);
        if !self.seen.insert((work, &entry.when)) {
            return self.names.choose(steps, family);
        }
        self.jobs.entry(work).or_insert_with(|| self.names.choose(steps, family)).clone()
    }

    /// Each crontab is converted alone, though root's, those in /etc/cron.d and some other users' share
    /// a store. Two of their jobs under one name would make each other skip.
    fn family(&self, variables: &Variables) -> Option<String> {
        if self.table.source.is_system {
            let file =
                self.table.source.installed_at.as_ref().filter(|it| *it != "/etc/crontab")?;
            return Some(file.file_name()?.to_str()?.into());
        }
        let account = account_of(None).filter(|account| account.uid != 0)?;
        let has_own_store = named_store(variables).is_some()
            || place_of_store(variables)
                .is_none_or(|it| Path::new(&it).starts_with(account.home.join(".local")));
        (!has_own_store).then_some(account.name)
    }

    fn flags(
        &self,
        entry: &'a Entry,
        steps: &[Step],
        variables: &Variables,
    ) -> joblock::Result<Vec<String>> {
        let mut flags = vec![FLAGS.to_owned()];
        let flocks = steps.iter().filter(|step| step.program() == "flock");
        let wait = flocks.filter_map(|step| launchers::wait_of_flock(&step.words)).next();
        flags.extend(wait.map(|wait| format!("--wait {wait}")));
        let is_in_a_database = || place_of_store(variables).is_some_and(|it| it.contains("://"));
        match &entry.when {
            // Or one host's `logrotate` would make another's skip.
            _ if !self.for_hosts => flags.extend(is_in_a_database().then(|| "--per-host".into())),
            When::Ticks(expression) => {
                flags.push(format!("--once-per {}", word_for(expression)));
                let zone = call::zone_of_cron(variables)?;
                if call::zone_of_job(variables).ok().is_none_or(|it| it.name() != zone.name()) {
                    flags.push(format!("--zone {}", word_for(zone.name())));
                }
            }
            // Each host has its own start, unless that would split the job from its other lines.
            _ if self.scheduled.contains(&self.work_of(entry)) => {}
            _ => flags.push("--per-host".into()),
        }
        Ok(flags)
    }

    /// To add to the crontab's `PATH` would change which programs its jobs find.
    fn joblock(&self, variables: &Variables) -> String {
        let found = find_program("joblock", variables.get("PATH").unwrap_or_default().as_ref());
        if found.is_some() { "joblock".into() } else { self.own_path.clone() }
    }

    /// One for each user, since each may have a store of their own.
    fn watch_lines(&self) -> String {
        let (table, source) = (self.table, &self.table.source);
        let file = source.installed_at.as_ref().map(|path| word_for(&path.to_string_lossy()));
        let file = file.map(|word| format!("={word}")).unwrap_or_default();
        let mut lines = String::new();
        for &user in self.users.difference(&self.watching) {
            let variables = table.variables_after(table.settings().len(), user);
            if check_store(user, &variables).is_err() {
                continue;
            }
            let user = user.map(|user| format!("{user} ")).unwrap_or_default();
            let joblock = self.joblock(&variables);
            lines += &format!("{WATCH_SCHEDULE} {user}{joblock} watch --crontab{file}\n");
            if variables.get("MAILTO") == Some("") {
                host::warn_if_terminal(
                    "MAILTO is empty: add --mail or --webhook to the watch line",
                );
            }
            if source.is_system && file.is_empty() {
                host::warn_if_terminal("give the watch line this crontab's path: --crontab=FILE");
            }
        }
        lines
    }
}

/// Under `joblock run`, the job of a user who has no store would not start.
fn check_store(user: Option<&str>, variables: &Variables) -> Result<(), String> {
    if let Some(fault) = variables.fault_of_store() {
        return Err(fault.into());
    }
    let is_named = named_store(variables).is_some();
    match account_of(user) {
        Some(account) if !is_named && !host::has_a_store(account.uid) => Err(format!(
            "{0} has no store yet: for the cure, run joblock status as {0}",
            account.name
        )),
        _ => Ok(()),
    }
}

fn named_store(variables: &Variables) -> Option<String> {
    variables.get_or_inherited("JOBLOCK_STORE").filter(|store| !store.is_empty())
}

/// The directory or the URL. Where the crontab names none, it is the one that we would use.
fn place_of_store(variables: &Variables) -> Option<String> {
    named_store(variables).or_else(|| host::Survey::store_for(&Options::new()).ok())
}

/// By the link that our own `PATH` has, if any: the file behind that may move at the next upgrade.
fn own_path() -> io::Result<PathBuf> {
    let file = env::current_exe()?.canonicalize()?;
    let link = find_program("joblock", &env::var_os("PATH").unwrap_or_default());
    Ok(link.filter(|link| link.canonicalize().is_ok_and(|it| it == file)).unwrap_or(file))
}

//! `joblock crontab sync`.
//!
//! Each job is declared by a `joblock declare` of its own. Only a process that has the line's user,
//! directory and variables finds the line's store, and leaves files there that the line can write.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use joblock::host::{self, Account, OPTIONS, Value, Zone};

use super::call::{self, Call};
use super::steps::steps_of;
use super::table::{Entry, Table, When, account_of};
use super::variables::UNKNOWN;
use crate::args::CrontabSource;
use crate::exit::{Exit, OWN_ERROR};
use crate::output::messages::say;

/// Of a crontab's variables, only those that say how to reach a store are passed on.
const STORE_VARIABLES: [&str; 4] = ["HOME", "MYSQL_", "PG", "SSL_CERT_"];
/// What a `%` usually cuts off.
const CLOSERS: [&str; 9] = ["", "'", "\"", "`", ")", "')", "\")", ")\"", "')\""];
/// A store that takes this long to fail is not waited for again, for each of its other jobs.
const SLOW_FAILURE: Duration = Duration::from_secs(3);
const LIMITS: [&str; 3] = ["grace", "stalled-after", "overdue-after"];

/// Lines that agree on all of this have one job.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    name: String,
    user: Option<String>,
    store: Option<String>,
    path: Option<PathBuf>,
    key: Option<String>,
}

#[derive(Default)]
struct Declaration {
    /// The number of the job's first line.
    number: usize,
    zone: Option<String>,
    schedule: Vec<String>,
    /// A run stores the `--schedule` of its own line, so we must not store another.
    given_schedule: Vec<String>,
    limits: BTreeMap<&'static str, String>,
    variables: Vec<(String, String)>,
}

/// What came of it, in lines to print.
#[derive(Default)]
struct Synced {
    declared: Vec<String>,
    problems: Vec<String>,
}

pub fn sync(table: &Table) -> Exit {
    let synced = declare_all(table, |_| true);
    synced.problems.iter().for_each(say);
    // Cron would mail it.
    if io::stdout().is_terminal() {
        synced.declared.iter().try_for_each(|line| writeln!(io::stdout(), "{line}"))?;
    }
    Ok(if synced.problems.is_empty() { 0 } else { OWN_ERROR })
}

/// Answers what went wrong. In a system crontab, each user's watch sees to that user's lines.
pub fn sync_for_watch(file: Option<&Path>) -> Vec<String> {
    let source = CrontabSource { file: file.map(PathBuf::from), system: false };
    let is_ours = |entry: &Entry| {
        let uid = host::own_uid();
        uid == 0 || account_of(entry.user.as_deref()).is_none_or(|account| account.uid == uid)
    };
    match Table::read(&source) {
        Ok(table) => declare_all(&table, is_ours).problems,
        Err(problem) => vec![problem],
    }
}

fn declare_all(table: &Table, is_wanted: impl Fn(&Entry) -> bool) -> Synced {
    let mut synced = Synced::default();
    let mut jobs = BTreeMap::new();
    for line in &table.lines {
        let gathered = match &line.entry {
            Ok(Some(entry)) if is_wanted(entry) => gather(table, line.number, entry, &mut jobs),
            Err(problem) if String::from_utf8_lossy(&line.bytes).contains("joblock") => {
                Err(problem.as_str().into())
            }
            Err(problem) => {
                host::warn_if_terminal(table.about(line.number, problem));
                continue;
            }
            Ok(_) => continue,
        };
        if let Err(problem) = gathered {
            synced.problems.push(table.about(line.number, format_args!("not declared: {problem}")));
        }
    }
    let mut silent_stores = Vec::new();
    for (place, job) in &jobs {
        let about = |message: String| table.about(job.number, message);
        let start = Instant::now();
        let declared = if silent_stores.contains(&&place.store) {
            Err(io::Error::other("its store does not answer"))
        } else {
            declare(place, job)
        };
        if declared.is_err() && start.elapsed() > SLOW_FAILURE {
            silent_stores.push(&place.store);
        }
        match declared {
            Ok(()) => synced.declared.push(about(summary(place, job))),
            Err(cause) => synced.problems.push(about(format!("not declared: {cause}"))),
        }
    }
    synced
}

/// Adds what one line says of its jobs.
fn gather(
    table: &Table,
    number: usize,
    entry: &Entry,
    jobs: &mut BTreeMap<Place, Declaration>,
) -> Result<(), Box<dyn std::error::Error>> {
    let variables = table.variables_of(entry);
    // A line that a % has cut short never starts its job, which is just what should be told.
    let mended = |closer| steps_of(&format!("{}{closer}", entry.command), variables.clone()).ok();
    let steps = match CLOSERS.into_iter().find_map(mended) {
        Some(steps) => steps,
        None if entry.command.contains("joblock") => return Err("the shell cannot read it".into()),
        None => return Ok(()),
    };
    for call in steps.iter().filter_map(Call::of).filter(Call::writes_record) {
        let place = place_of(&call, entry)?;
        let job = jobs.entry(place).or_insert(Declaration { number, ..Default::default() });
        let is_of_a_store = |name: &str| STORE_VARIABLES.iter().any(|it| name.starts_with(it));
        let passed = call.step.variables.all().filter(|(name, _)| is_of_a_store(name));
        job.variables = passed.cloned().collect();
        for flag in LIMITS {
            job.limits.extend(
                call.value(flag).filter(|it| is_valid(flag, it)).map(|it| (flag, it.into())),
            );
        }
        let given = call.values("schedule").filter(|it| is_valid("schedule", it));
        job.given_schedule.extend(given.map(String::from));

        let When::Ticks(expression) = &entry.when else { continue };
        let own_zone = call.value("zone").and_then(|name| Zone::named(name).ok());
        let zone = match own_zone {
            Some(zone) => zone,
            None if call.flags.has("schedule") => call::zone_of_job(&call.step.variables)?,
            None => call::zone_of_cron(&variables)?,
        };
        if job.zone.get_or_insert(zone.name().into()) != zone.name() {
            return Err(format!("line {} has this job in another zone", job.number).into());
        }
        job.schedule.push(expression.clone());
    }
    Ok(())
}

fn place_of(call: &Call, entry: &Entry) -> Result<Place, &'static str> {
    if call.step.has_switched_user {
        return Err("joblock runs as another user: move the line to that user's crontab");
    }
    let directory = &call.step.directory;
    let mut name = call.name().ok_or("the job has no name")?.to_owned();
    if call.flags.has("per-host") {
        name = host::on_host(&name, host::host_name());
    }
    let store = match call.value("store") {
        Some(store) if !store.contains([':', '~', '$']) => {
            Some(directory.join(store).to_string_lossy().into())
        }
        _ => call.store(),
    };
    let path = call.value("path").map(|path| directory.join(path));
    let key = call.value("key").map(String::from);
    let texts =
        [Some(&*name), store.as_deref(), path.as_deref().and_then(Path::to_str), key.as_deref()];
    if texts.iter().flatten().any(|text| text.contains(UNKNOWN)) {
        return Err("only running the line would tell its job's name or store: write them out");
    }
    Ok(Place { name, user: entry.user.clone(), store, path, key })
}

fn is_valid(flag: &str, value: &str) -> bool {
    let option = OPTIONS.iter().find(|option| option.name == flag.replace('-', "_"));
    option.is_some_and(|option| option.check(Value::Text(value.into())).is_ok())
}

impl Declaration {
    fn expressions(&self) -> &[String] {
        if self.given_schedule.is_empty() { &self.schedule } else { &self.given_schedule }
    }
}

fn declare(place: &Place, job: &Declaration) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("declare");
    command.args(job.expressions().iter().map(|expression| format!("--schedule={expression}")));
    command.args(job.zone.iter().map(|zone| format!("--zone={zone}")));
    command.args(job.limits.iter().map(|(flag, value)| format!("--{flag}={value}")));
    command.args(place.path.iter().map(|path| format!("--path={}", path.display())));
    command.args(place.key.iter().map(|key| format!("--key={key}")));
    command.args(["--", &place.name]);

    let account = account_of(place.user.as_deref());
    if place.user.is_some() {
        let account = account.ok_or(io::Error::other("its user has no account here"))?;
        act_as(account, &mut command)?;
    }
    command.env_remove("SUDO_UID").env_remove("SUDO_USER").envs(job.variables.iter().cloned());
    // Not an argument, which `ps` would show. An empty one is the default.
    command.env("JOBLOCK_STORE", place.store.as_deref().unwrap_or_default());

    let ended = command.stdin(Stdio::null()).output()?;
    if ended.status.success() {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&ended.stderr);
    Err(io::Error::other(complaint.trim().trim_start_matches("joblock: ")))
}

fn act_as(account: Account, command: &mut Command) -> io::Result<()> {
    let Account { uid, gid, name, .. } = account;
    if uid == host::own_uid() {
        return Ok(());
    }
    if host::own_uid() != 0 {
        return Err(io::Error::other(format!(
            "it is {name}'s job: run this as {name}, or as root"
        )));
    }
    let name = CString::new(name)?;
    // `Command::uid` would drop the user's other groups, and one of them may be the store's.
    let switch = move || {
        // SAFETY: `name` is a C string.
        let has_failed = unsafe {
            libc::initgroups(name.as_ptr(), gid as _) != 0
                || libc::setgid(gid) != 0
                || libc::setuid(uid) != 0
        };
        if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    // SAFETY: no other thread is looking up a user, so none has left the C library's lock taken.
    unsafe { command.env_clear().current_dir("/").pre_exec(switch) };
    Ok(())
}

fn summary(place: &Place, job: &Declaration) -> String {
    let schedule = match job.expressions() {
        [] => "no schedule".into(),
        expressions => expressions.join("; "),
    };
    let store = place.store.as_ref().map(|store| format!(", in {store}")).unwrap_or_default();
    format!("declared {}: {schedule}{store}", place.name)
}

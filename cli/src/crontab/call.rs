//! A `joblock run` on a crontab's line.

use joblock::host::Zone;

use super::steps::Step;
use super::variables::Variables;
use crate::run_flags::{self, RunFlags};

pub struct Call<'a> {
    pub step: &'a Step<'a>,
    /// What follows `run`, with the flags of `JOBLOCK_OPTIONS`.
    pub words: Vec<String>,
    /// What is wrong with that variable.
    pub mistake: Option<String>,
    pub flags: RunFlags,
}

impl<'a> Call<'a> {
    pub fn of(step: &'a Step<'a>) -> Option<Self> {
        if !is_joblock(step) || step.words.get(1)? != "run" {
            return None;
        }
        let own = &step.words[2..];
        let options = step.variables.get(run_flags::VARIABLE).unwrap_or_default();
        let (mut words, mistake) = run_flags::defaults(options, own);
        words.extend_from_slice(own);
        Some(Self { step, flags: RunFlags::read(&words), words, mistake })
    }

    /// After a flag that `run` does not know, a word may be that flag's value. So one that follows
    /// no such flag is a better guess.
    pub fn name(&self) -> Option<&str> {
        let others = &self.flags.others;
        let is_flag = |at: usize| others[at].starts_with('-');
        let follows_flag = |at: usize| at > 0 && is_flag(at - 1) && !others[at - 1].contains('=');
        let best = (0..others.len()).filter(|&at| !is_flag(at)).min_by_key(|&at| follows_flag(at));
        best.map(|at| &*others[at])
    }

    /// The last one counts.
    pub fn value(&self, flag: &str) -> Option<&str> {
        self.values(flag).last()
    }

    pub fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        let given = self.flags.known.iter().filter(move |(name, _)| name == flag);
        given.filter_map(|(_, value)| value.as_deref())
    }

    pub fn command(&self) -> String {
        let after: Vec<_> = self.words.iter().skip_while(|word| *word != "--").skip(1).collect();
        let words = after.iter().map(|word| word.as_str());
        self.value("command").into_iter().chain(words).collect::<Vec<_>>().join(" ")
    }

    pub fn writes_record(&self) -> bool {
        !self.flags.has("shared") && !self.flags.has("no-record")
    }

    /// `None` is the user's default.
    pub fn store(&self) -> Option<String> {
        let inherited = || self.step.variables.get_or_inherited("JOBLOCK_STORE");
        self.value("store").map(String::from).or_else(inherited).filter(|store| !store.is_empty())
    }

    /// The zone in which the job counts its periods.
    pub fn zone(&self) -> joblock::Result<Zone> {
        self.value("zone").map_or_else(|| zone_of_job(&self.step.variables), Zone::named)
    }
}

pub fn is_joblock(step: &Step) -> bool {
    step.program() == "joblock"
}

/// The zone in which cron starts the line. No cron heeds a `TZ` in a crontab.
pub fn zone_of_cron(variables: &Variables) -> joblock::Result<Zone> {
    match variables.get("CRON_TZ").filter(|name| !name.is_empty()) {
        Some(name) => Zone::in_variable("CRON_TZ", name),
        None => zone_of_daemon(variables),
    }
}

pub fn zone_of_job(variables: &Variables) -> joblock::Result<Zone> {
    match variables.get("TZ") {
        Some(name) => Zone::in_variable("TZ", name),
        None => zone_of_daemon(variables),
    }
}

/// Our own `TZ` is the daemon's, as in a container, unless this crontab may have given it to us.
pub fn zone_of_daemon(variables: &Variables) -> joblock::Result<Zone> {
    if variables.is_set_anywhere("TZ") { Zone::of_host() } else { Zone::of_process() }
}

//! `joblock crontab`.

mod call;
mod check;
mod convert;
mod guard;
mod hazards;
mod launchers;
mod naming;
mod source;
mod steps;
mod sync;
mod table;
mod variables;
mod wrapping;

use joblock::host;

pub use self::sync::sync_for_watch;
use self::table::Table;
use crate::args::{Crontab, CrontabAction, CrontabSource};
use crate::exit::Exit;

pub fn crontab(wanted: &Crontab) -> Exit {
    match &wanted.action {
        CrontabAction::Convert { hosts, source } => convert::convert(&read(source)?, *hosts),
        CrontabAction::Check(source) => check::check(&read(source)?),
        CrontabAction::Sync(source) => sync::sync(&read(source)?),
    }
}

fn read(source: &CrontabSource) -> Result<Table, String> {
    let table = Table::read(source)?;
    let has_own_store = std::env::var_os("JOBLOCK_STORE").is_some_and(|store| !store.is_empty());
    if has_own_store && table.settings().iter().all(|(name, _)| name != "JOBLOCK_STORE") {
        host::warn_if_terminal(
            "cron may not have your JOBLOCK_STORE: name the store in /etc/joblock/store",
        );
    }
    Ok(table)
}

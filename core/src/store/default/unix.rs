//! The store of someone who names none.
//!
//! It depends on the account alone. Cron, a web server and a login shell disagree about `HOME`,
//! `TMPDIR` and `XDG_STATE_HOME`, and a service may have a `/tmp` of its own.

use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::file::{DefaultStore, FileStore, Former};
use crate::sys::{self, Account, Group};
use crate::{Error, Result};

const SYSTEM_STORE: &str = "/var/lib/joblock";
const IN_HOME: &str = ".local/state/joblock";
/// The default of 0.1 and 0.2.
const OLD_STORE: &str = "/tmp";
const FIRST_LOGIN_UID: u32 = if cfg!(target_os = "macos") { 500 } else { 1000 };
const NOBODY: [u32; 2] = [65_534, u32::MAX - 1];

pub fn store() -> Result<FileStore> {
    let uid = sys::own_uid();
    if shares_system_store(uid) {
        let mut formers = Vec::from_iter(home_store(uid).map(|home| former_of(uid, home)));
        // Those who share a name now have shared it there too.
        formers.push(Former { directory: OLD_STORE.into(), trusts: Box::new(shares_system_store) });
        let store = DefaultStore { mode: 0o770, formers, without_sudo: without_sudo(), cure };
        return Ok(FileStore::by_default(SYSTEM_STORE.into(), store));
    }
    let Some(directory) = home_store(uid) else {
        let account = Account::of(uid).map_or(format!("uid {uid}"), |account| account.name);
        let message = format_args!("{account} has no default store. {}", admission());
        return Err(Error::new(crate::ErrorKind::Store, message));
    };
    let formers = vec![former_of(uid, OLD_STORE.into())];
    let store = DefaultStore { mode: 0o700, formers, without_sudo: without_sudo(), cure };
    Ok(FileStore::by_default(directory, store))
}

/// Whether this user has a store without naming one.
pub fn has_a_store(uid: u32) -> bool {
    let of_host = sys::HOST_STORE_FILE.map(|file| super::host_file::read(file.as_ref()));
    matches!(of_host, Some(Ok(Some(_)))) || shares_system_store(uid) || home_store(uid).is_some()
}

/// A session that began before its user joined the group counts too. It then gets an error, where
/// going on in its home would split it from cron.
fn shares_system_store(uid: u32) -> bool {
    if uid == 0 {
        return true;
    }
    let Ok(store) = Path::new(SYSTEM_STORE).metadata() else { return false };
    store.uid() == uid
        || (uid == sys::own_uid() && sys::has_group(store.gid()))
        || Account::of(uid).is_some_and(|account| account.is_in(store.gid()))
}

/// The store in a login user's home, if that is there and is the user's own.
fn home_store(uid: u32) -> Option<PathBuf> {
    if uid < FIRST_LOGIN_UID || NOBODY.contains(&uid) {
        return None;
    }
    let home = Account::of(uid).filter(|account| account.name != "nobody")?.home;
    let store = home.join(IN_HOME);
    let mut within_home = store.ancestors().take_while(|path| path.starts_with(&home));
    let (nearest, found) = within_home.find_map(|path| Some((path, path.metadata().ok()?)))?;
    let is_everyones = found.mode() & 0o002 != 0;
    let is_own = found.uid() == uid || (!is_everyones && sys::check_writable(nearest).is_ok());
    (home.is_absolute() && found.is_dir() && is_own).then(|| store.clone())
}

fn former_of(uid: u32, directory: PathBuf) -> Former {
    Former { directory, trusts: Box::new(move |owner| owner == uid) }
}

/// Where the user who called `sudo` has jobs that this store has not.
fn without_sudo() -> Vec<Former> {
    let by_number = || std::env::var("SUDO_UID").ok()?.parse().ok();
    let by_name = || Some(Account::named(&std::env::var("SUDO_USER").ok()?)?.uid);
    let uid = by_number().or_else(by_name).filter(|&uid| uid != 0 && uid != sys::own_uid());
    let Some(uid) = uid else { return Vec::new() };
    let old_store = (!shares_system_store(uid)).then(|| OLD_STORE.into());
    home_store(uid).into_iter().chain(old_store).map(|store| former_of(uid, store)).collect()
}

fn cure(cause: &io::Error) -> Option<String> {
    match cause.kind() {
        ErrorKind::ReadOnlyFilesystem => Some(admission()),
        ErrorKind::PermissionDenied => cure_for_a_member(),
        _ => None,
    }
}

/// For one who is in the group of the system's store, and is refused there all the same.
fn cure_for_a_member() -> Option<String> {
    let store = Path::new(SYSTEM_STORE).metadata().ok()?;
    if !Account::of(sys::own_uid())?.is_in(store.gid()) {
        return None;
    }
    if !admits_its_group(&store) {
        let command = command_to_open_to(&store.gid().to_string());
        return Some(format!("Have root run this once: `{command}`"));
    }
    let cure = "Log in again or restart the service, to get the store's group";
    (!sys::has_group(store.gid())).then(|| cure.into())
}

/// How this account gets a store.
fn admission() -> String {
    let system_store = Path::new(SYSTEM_STORE);
    let nearest = system_store.ancestors().find(|path| path.exists()).unwrap_or(system_store);
    let is_out_of_reach = sys::own_uid() == 0 || sys::fault_of_directory(nearest).is_some();
    match command_that_admits().filter(|_| !is_out_of_reach) {
        Some(command) => format!("Set JOBLOCK_STORE, or have root run this once: `{command}`"),
        None => format!(
            "Mount a volume for it at {SYSTEM_STORE}, or name another store. If records need not \
             outlast a restart: `export JOBLOCK_STORE={}/joblock-{}`",
            temporary_directory(),
            sys::own_uid()
        ),
    }
}

/// It admits nobody else, and puts nobody out. The files that are there change hands too, or the
/// newcomer could read none of their errors and output.
fn command_that_admits() -> Option<String> {
    let uid = sys::own_uid();
    let is_plain = |name: &String| name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    let name = Account::of(uid).map(|account| account.name).filter(is_plain);
    let name_of_group = |gid| Group::of(gid).map(|group| group.name).filter(is_plain);
    let own_group = Account::of(uid).and_then(|account| name_of_group(account.gid));
    let has_own_group = name.is_some() && own_group == name;
    let user = name.clone().unwrap_or(uid.to_string());

    let Ok(store) = Path::new(SYSTEM_STORE).metadata() else {
        let flag = if has_own_group { "-g" } else { "-o" };
        return Some(format!("install -d -m 0770 {flag} {user} {SYSTEM_STORE}"));
    };
    let is_open = admits_its_group(&store);
    match (store.gid(), name_of_group(store.gid())) {
        (0, _) if has_own_group && is_open => Some(format!("chgrp -R {user} {SYSTEM_STORE}")),
        (0, _) if has_own_group => Some(command_to_open_to(&user)),
        (1.., Some(group)) if name.is_some() && is_open => Some(command_to_join(&user, &group)),
        (1.., Some(group)) if name.is_some() => {
            Some(format!("{} && {}", command_to_join(&user, &group), command_to_open_to(&group)))
        }
        _ => (store.uid() == 0).then(|| format!("chown -R {user} {SYSTEM_STORE}")),
    }
}

fn admits_its_group(store: &Metadata) -> bool {
    store.mode() & 0o070 == 0o070
}

fn command_to_open_to(group: &str) -> String {
    format!("chgrp -R {group} {SYSTEM_STORE} && chmod -R g+rwX {SYSTEM_STORE}")
}

fn command_to_join(user: &str, group: &str) -> String {
    if cfg!(target_os = "macos") {
        format!("dseditgroup -o edit -a {user} -t user {group}")
    } else if cfg!(target_os = "freebsd") {
        format!("pw groupmod {group} -m {user}")
    } else {
        format!("usermod -aG {group} {user}")
    }
}

fn temporary_directory() -> &'static str {
    let is_writable = |path: &&str| sys::check_writable(path.as_ref()).is_ok();
    ["/var/tmp", "/run", "/tmp", "/dev/shm"].into_iter().find(is_writable).unwrap_or("/tmp")
}

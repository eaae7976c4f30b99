//! What may go wrong with a lock because of where it is.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Mutex;

use super::bytes::Head;
use super::place::{Place, Places};
use crate::State;
use crate::sys::mutex;
use crate::sys::{self, Dir, FileSystem, LockFile};
use crate::warning::{warn, warn_if_terminal};

const MOST_REMEMBERED: usize = 1000;
const USE_A_DATABASE: &str = "use a database store (mysql:// or postgres://)";

/// What a directory's place means for its locks.
#[derive(Clone, Copy)]
pub struct Setting {
    /// Whether it is a store that a cleaner of temporary files could remove.
    pub is_cleaned: bool,
    pub locks_may_stay_local: bool,
}

/// Warns of the directory's file system, the first time that this process meets it.
pub fn meet_directory(places: &Places, dir: &Dir) -> Setting {
    static MET: Mutex<BTreeMap<OsString, Setting>> = Mutex::new(BTreeMap::new());
    let directory = &places.directory;
    let known = sys::without_forks(|| mutex::lock(&MET).get(directory.as_os_str()).copied());
    let setting = known.unwrap_or_else(|| {
        let setting = examine(places, dir);
        sys::without_forks(|| {
            let mut met = mutex::lock(&MET);
            if met.len() >= MOST_REMEMBERED {
                met.clear();
            }
            met.insert(directory.into(), setting);
        });
        setting
    });
    Setting { is_cleaned: setting.is_cleaned && places.is_store(), ..setting }
}

fn examine(places: &Places, dir: &Dir) -> Setting {
    let (directory, file_system) = (&places.directory, dir.file_system());
    // Nobody chose to have a home on NFS, so cron is not to mail that at every run.
    let was_chosen = places.default.is_none();
    match warning_of(directory, &file_system) {
        Some(warning) if file_system == FileSystem::Network && was_chosen => warn(warning),
        Some(warning) => warn_if_terminal(warning),
        None => {}
    }
    Setting {
        is_cleaned: directory.canonicalize().is_ok_and(|path| sys::is_beneath_temporary(&path)),
        locks_may_stay_local: file_system != FileSystem::Local && dir.locks_may_stay_local(),
    }
}

/// The other host that a lock file says is running its job.
pub fn other_host_running(file: &LockFile) -> Option<String> {
    let content = Head::read(file.readable()).ok()?.content();
    let record = content.record().filter(|record| record.status == State::Running)?;
    record.host.clone().filter(|host| host != sys::host_name())
}

pub fn warn_of_other_host(place: &Place, host: &str) {
    warn(format_args!(
        "{} says that {host} is running the job, and locks on this mount may not reach that host. \
         If the run is over, run the job there or delete that file. For several hosts, {USE_A_DATABASE}",
        place.path.display()
    ));
}

pub fn of_directory(directory: &Path) -> Option<String> {
    warning_of(directory, &Dir::open(directory).ok()?.file_system())
}

fn warning_of(directory: &Path, file_system: &FileSystem) -> Option<String> {
    let directory = directory.display();
    match file_system {
        FileSystem::Local => None,
        FileSystem::Network => Some(format!(
            "{directory} is on a network file system, where locks may not hold between hosts: \
             {USE_A_DATABASE}"
        )),
        FileSystem::Doubtful(kind) => Some(format!(
            "{directory} is on {kind}, where locks may not hold between hosts, virtual machines or \
             separate mounts: if it is shared, {USE_A_DATABASE}"
        )),
    }
}

pub fn warn_of_owner(place: &Place, dir: &Dir, file: &LockFile) {
    if let Some(owner) = dir.stranger_owning(file) {
        warn(format_args!(
            "{} belongs to another user ({owner}), who could block this job: \
             use a store that not everyone can write to",
            place.path.display()
        ));
    }
}

/// Where marks never work, the warning would come at every run.
pub fn warn_of_no_mark(place: &Place, cause: &std::io::Error) {
    let warning = format!(
        "cannot mark the directory of {} ({cause}), so deleting that file would let in a second run",
        place.path.display()
    );
    if sys::is_passing(cause) { warn(warning) } else { warn_if_terminal(warning) }
}

//! What may go wrong with a lock because of where it is.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Mutex;

use super::place::Place;
use crate::sys::mutex;
use crate::sys::{self, Dir, FileSystem, LockFile};
use crate::warning::{warn, warn_if_terminal};

const MOST_REMEMBERED: usize = 1000;
const USE_A_DATABASE: &str = "use a database store (mysql:// or postgres://)";

/// Warns of the directory's file system, the first time that this process meets it. Answers
/// whether it is beneath a directory that gets cleaned.
pub fn meet_directory(directory: &Path, dir: &Dir) -> bool {
    static MET: Mutex<BTreeMap<OsString, bool>> = Mutex::new(BTreeMap::new());
    if let Some(is_cleaned) =
        sys::without_forks(|| mutex::lock(&MET).get(directory.as_os_str()).copied())
    {
        return is_cleaned;
    }
    let file_system = dir.file_system();
    match warning_of(directory, &file_system) {
        Some(warning) if file_system == FileSystem::Network => warn(warning),
        Some(warning) => warn_if_terminal(warning),
        None => {}
    }
    let is_cleaned = directory.canonicalize().is_ok_and(|path| sys::is_beneath_temporary(&path));
    sys::without_forks(|| {
        let mut met = mutex::lock(&MET);
        if met.len() >= MOST_REMEMBERED {
            met.clear();
        }
        met.insert(directory.into(), is_cleaned);
    });
    is_cleaned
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

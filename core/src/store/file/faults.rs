//! Why runs cannot be recorded. A monitor may ask, so the caller's own rights do not count.

use std::path::Path;

use super::former;
use super::place::{Place, Places};
use crate::sys::{self, Dir, Target};

pub fn all(places: &Places, names: &[&str]) -> Vec<String> {
    let fault = |path: &Path, why| format!("runs cannot be recorded in {}: {why}", path.display());
    if let Some(why) = sys::fault_of_directory(&places.directory) {
        return vec![fault(&places.directory, why.to_owned())];
    }
    let locks = names.iter().map(|name| places.of(name)).filter(Place::is_lock_file);
    let mut faults = Vec::new();
    for lock in locks {
        faults.extend(of_lock_file(&lock).map(|why| fault(&lock.path, why)));
        faults.extend(former::split(places, &lock));
    }
    faults
}

/// For a run that may not write its lock file. In a sticky directory it can still leave a sign.
pub fn leave_sign(dir: &Dir, lock: &Place) {
    if dir.is_sticky() {
        let _ = dir.open_to_lock(&sign(lock).file_name, Target::LockFile);
    }
}

pub fn remove_sign(lock: &Place) {
    let _ = std::fs::remove_file(sign(lock).path);
}

fn of_lock_file(lock: &Place) -> Option<String> {
    if let Some(why) = sys::fault_of_file(&lock.path) {
        return Some(why.to_owned());
    }
    let sign = sign(lock).path;
    let user = sys::owner_of(&sign.symlink_metadata().ok()?)?;
    Some(format!(
        "uid {user} has run the job, but may not write that file. Allow that, or run it as the \
         file's owner only, and then delete {}",
        sign.display()
    ))
}

fn sign(lock: &Place) -> Place {
    let mut file_name = lock.file_name.clone();
    file_name.push(".unrecorded");
    Place::new(lock.directory(), file_name)
}

//! Winning a lock file, or waiting for it.

use std::io::ErrorKind::NotFound;
use std::time::Duration;

use super::hold::FileHold;
use super::{Place, look};
use crate::store::{Taken, Wait};
use crate::sys::{Dir, LockFile, Marking, Watch};
use crate::warning::warn;
use crate::{Error, Result};

/// A file system whose inode numbers do not hold still would keep us reopening for ever.
const MOST_REOPENINGS: u32 = 10_000;
const SHORTEST_NAP: Duration = Duration::from_micros(50);

enum Verdict {
    Won {
        marked: bool,
        links: u64,
    },
    Busy,
    /// The path no longer names the file that was opened.
    Replaced,
}

pub fn take(name: &str, place: Place, wait: &Wait) -> Result<Taken> {
    let (mut dir, mut file) = open(&place)?;
    warn_of_hazards(&place, &dir, &file);
    let mut watch = None;
    let mut nap = SHORTEST_NAP;
    let mut reopenings = 0;
    loop {
        let replaced = match contend(&place, &dir, &file)? {
            Verdict::Won { marked, links } => {
                return Ok(Taken::Won(Box::new(FileHold::new(
                    place, dir, file, marked, links, watch,
                ))));
            }
            Verdict::Replaced => true,
            Verdict::Busy => {
                let Some(longest) = wait.next_nap()? else {
                    return Ok(Taken::Busy(Box::new(look::refused(name, &place, &dir))));
                };
                // The kernel announces a close just before it frees the lock, and an unlock not at
                // all. So an event starts a run of quick tries that slows to the longest nap.
                let stirred =
                    watch.get_or_insert_with(Watch::new).sleep(&place.path, nap.min(longest));
                nap = if stirred { SHORTEST_NAP } else { (nap * 2).min(longest).max(SHORTEST_NAP) };
                reopenings = 0;
                file.links_at(&place.path).is_none()
            }
        };
        if replaced {
            reopenings += 1;
            if reopenings > MOST_REOPENINGS {
                return Err(place.error("lock", "the file keeps being replaced"));
            }
            (dir, file) = open(&place)?;
        }
    }
}

fn open(place: &Place) -> Result<(Dir, LockFile)> {
    let directory = place.directory();
    let dir = match Dir::open(directory) {
        Err(missing) if missing.kind() == NotFound => Dir::create(directory),
        opened => opened,
    };
    let dir =
        dir.map_err(|cause| Error::store("open the directory", directory.display(), cause))?;
    let file = dir.open_to_lock(&place.file_name, place.is_lock_file());
    Ok((dir, file.map_err(|cause| place.open_error(cause))?))
}

/// One try. Unless it wins, it leaves nothing held.
fn contend(place: &Place, dir: &Dir, file: &LockFile) -> Result<Verdict> {
    if !file.try_lock().map_err(|cause| place.error("lock", cause))? {
        return Ok(Verdict::Busy);
    }
    // A lock belongs to a file, not to its name: one that was deleted or replaced excludes nobody.
    // The check of the path covers our own file, and the mark covers an earlier holder's.
    let verdict = match file.links_at(&place.path) {
        None => Verdict::Replaced,
        Some(links) => match dir.mark(&place.file_name, file) {
            Marking::Set => return Ok(Verdict::Won { marked: true, links }),
            Marking::Impossible => return Ok(Verdict::Won { marked: false, links }),
            Marking::Contested => {
                dir.unmark(&place.file_name, file);
                Verdict::Busy
            }
        },
    };
    file.unlock();
    Ok(verdict)
}

fn warn_of_hazards(place: &Place, dir: &Dir, file: &LockFile) {
    if dir.is_newly_seen_remote() {
        warn(format_args!(
            "{} is on a network file system, where locks may not hold between hosts: \
             use a database store (mysql:// or postgres://)",
            place.directory().display()
        ));
    }
    if let Some(owner) = dir.stranger_owning(file) {
        warn(format_args!(
            "{} belongs to another user ({owner}), who could block this job: \
             use a store that not everyone can write to",
            place.path.display()
        ));
    }
}

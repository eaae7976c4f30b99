//! Trying for a lock file, and sleeping until one may be free.

use std::collections::HashMap;
use std::time::Duration;

use super::hold::{FileHold, Opened};
use super::moving::{self, Found};
use super::place::{Place, Places};
use super::{former, hazards, releases};
use crate::store::{Hold, Wanted};
use crate::sys::{Dir, Marking, Presence, Side, Watch};
use crate::warning::warn;
use crate::{Error, Result};

/// A file system whose inode numbers do not hold still would keep us reopening for ever.
const MOST_REOPENINGS: u32 = 10_000;
const SHORTEST_SLEEP: Duration = Duration::from_micros(50);

enum Try {
    Won {
        marked: bool,
        links: u64,
    },
    Busy,
    /// The path no longer names the file that was opened.
    Replaced,
}

#[derive(Default)]
pub struct Contender {
    /// The files that were busy, by slot. To close one between tries would wake every watcher.
    busy: HashMap<usize, Opened>,
    /// Where the marks of several slots are seen. It stays open for the same reason.
    marks: Option<Dir>,
    watch: Option<Watch>,
    next_sleep: Duration,
    /// Whether a holder is in a former store or on another host, where no watch can see it end.
    has_met_distant_holder: bool,
}

impl Contender {
    pub fn try_lock(
        &mut self,
        places: &Places,
        wanted: &Wanted,
    ) -> Result<Option<(usize, Box<dyn Hold>)>> {
        // One probe passes over a slot that joblock holds, where a try would open two files.
        if wanted.names.len() > 1 && self.marks.is_none() {
            self.marks = Dir::open(&places.directory).ok();
        }
        for (slot, name) in wanted.names.iter().enumerate() {
            if moving::bring(places, name)? == Found::Held {
                self.has_met_distant_holder = true;
                continue;
            }
            let place = places.of(name);
            if self.marks.as_ref().is_some_and(|dir| dir.probe(&place.file_name, None).is_mark()) {
                continue;
            }
            if let Some(mut hold) = self.try_file(places, slot, place, wanted.shared)? {
                if let Some(split) = former::split(places, &places.of(name)) {
                    warn(split);
                }
                self.busy.clear();
                self.marks = None;
                if *name != wanted.job {
                    hold.heed_pause_of(places.of(&wanted.job));
                }
                if places.has_bare_name(&wanted.job) {
                    hold.heed_pause_of_bare_name(&wanted.job);
                }
                if let Some(watch) = self.watch.take() {
                    hold.keep_until_release(watch);
                }
                return Ok(Some((slot, Box::new(hold))));
            }
        }
        Ok(None)
    }

    /// The kernel announces a close just before it frees the lock, and an unlock not at all. So an
    /// event starts a series of quick tries, which slows down until the next event.
    pub fn sleep(&mut self, places: &Places, wanted: &Wanted, limit: Duration) {
        if self.has_met_distant_holder {
            return std::thread::sleep(limit);
        }
        let first = places.of(&wanted.names[0]);
        let watch = self.watch.get_or_insert_with(|| {
            let queue = (&first.file_name, wanted.names.len(), wanted.shared);
            Watch::new(first.directory(), &queue)
        });
        let watched = if wanted.names.len() > 1 { first.directory().join(".") } else { first.path };
        let sleep = self.next_sleep.max(SHORTEST_SLEEP).min(limit);
        let stirred = watch.sleep(&watched, sleep, limit);
        self.next_sleep = if stirred { SHORTEST_SLEEP } else { sleep * 2 };
    }

    fn try_file(
        &mut self,
        places: &Places,
        slot: usize,
        place: Place,
        shared: bool,
    ) -> Result<Option<FileHold>> {
        let earlier = self.busy.remove(&slot);
        let mut opened = match earlier.filter(|it| it.file.links_at(&it.place.path).is_some()) {
            Some(opened) => opened,
            None => {
                let opened = open(places, place)?;
                if self.watch.is_none() {
                    hazards::warn_of_owner(&opened.place, &opened.dir, &opened.file);
                }
                opened
            }
        };
        for _ in 0..MOST_REOPENINGS {
            match try_once(&opened, shared)? {
                Try::Won { .. } if self.yields_to_other_host(&opened) => return Ok(None),
                Try::Won { marked, links } => {
                    return Ok(Some(FileHold::new(opened, marked, links)));
                }
                Try::Replaced => opened = open(places, opened.place)?,
                Try::Busy => {
                    self.busy.insert(slot, opened);
                    return Ok(None);
                }
            }
        }
        Err(Error::store("lock", opened.place.path.display(), "the file keeps being replaced"))
    }

    /// Where locks stay local, the record is all that tells of another host's run. If it does, this
    /// gives up the lock that was just won.
    fn yields_to_other_host(&mut self, Opened { place, dir, file, setting, .. }: &Opened) -> bool {
        if !setting.locks_may_stay_local {
            return false;
        }
        let Some(host) = hazards::other_host_running(file) else { return false };
        dir.unmark(&place.file_name, file);
        file.unlock();
        if !self.has_met_distant_holder {
            hazards::warn_of_other_host(place, &host);
        }
        self.has_met_distant_holder = true;
        true
    }
}

fn open(places: &Places, place: Place) -> Result<Opened> {
    let existing = Dir::open(&places.directory).ok();
    let lock_file = Side { name: &place.file_name, lock_file: None, is_private: false };
    let is_new = |dir: &Dir| matches!(dir.presence_of(&lock_file), Presence::Absent);
    if places.is_store() && places.default.is_none() && existing.as_ref().is_none_or(is_new) {
        releases::check(&place)?;
    }
    let dir = match existing {
        Some(dir) => dir,
        None => places.open_or_create()?,
    };
    let file = dir.open_to_lock(&place.file_name, place.target);
    let file = file.map_err(|cause| places.with_cure(place.open_error(cause)))?;
    let setting = hazards::meet_directory(places, &dir);
    Ok(Opened { place, dir, file, setting, is_in_store: places.is_store() })
}

/// Unless it wins, it leaves nothing held.
fn try_once(Opened { place, dir, file, .. }: &Opened, shared: bool) -> Result<Try> {
    if !file.try_lock(shared).map_err(|cause| place.error("lock", cause))? {
        return Ok(Try::Busy);
    }
    // A lock belongs to a file, not to its name: one that was deleted or replaced excludes nobody.
    // The check of the path covers our own file, and the mark covers an earlier holder's.
    let Some(links) = file.links_at(&place.path) else {
        file.unlock();
        return Ok(Try::Replaced);
    };
    match dir.mark(&place.file_name, file, shared) {
        Marking::Set => Ok(Try::Won { marked: true, links }),
        Marking::Unsupported => Ok(Try::Won { marked: false, links }),
        Marking::Failed(cause) => {
            hazards::warn_of_no_mark(place, &cause);
            Ok(Try::Won { marked: false, links })
        }
        Marking::RivalFound => {
            dir.unmark(&place.file_name, file);
            file.unlock();
            Ok(Try::Busy)
        }
    }
}

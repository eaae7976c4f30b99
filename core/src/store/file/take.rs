//! Trying for a lock file, and sleeping until one may be free.

use std::collections::HashMap;
use std::time::Duration;

use super::hazards;
use super::hold::{FileHold, Opened};
use super::place::{Place, Places};
use crate::store::{Hold, Wanted};
use crate::sys::{Dir, Marking, Watch};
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
            let place = places.of(name);
            if self.marks.as_ref().is_some_and(|dir| dir.probe(&place.file_name, None).is_mark()) {
                continue;
            }
            if let Some(mut hold) = self.try_file(places, slot, place, wanted.shared)? {
                self.busy.clear();
                self.marks = None;
                if *name != wanted.job {
                    hold.heed_pause_of(places.of(&wanted.job));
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
}

fn open(places: &Places, place: Place) -> Result<Opened> {
    let dir = place.open_or_create_directory()?;
    let file = dir.open_to_lock(&place.file_name, place.target);
    let file = file.map_err(|cause| place.open_error(cause))?;
    let is_cleaned = hazards::meet_directory(place.directory(), &dir) && places.only.is_none();
    Ok(Opened { place, dir, file, is_cleaned })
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
        Marking::Contested => {
            dir.unmark(&place.file_name, file);
            file.unlock();
            Ok(Try::Busy)
        }
    }
}

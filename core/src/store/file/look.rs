//! Seeing who holds a lock file, without taking it.

use std::io::{self, ErrorKind::NotFound};
use std::path::Path;
use std::thread::yield_now;

use jiff::Timestamp;

use super::bytes::Head;
use super::place::{Place, Places};
use super::{errors, notes};
use crate::model::content::Content;
use crate::model::look::{Holder, Look};
use crate::sys::{self, Dir, FileId, FileSystem, LockTable, Probe, Target};
use crate::{Error, Result, State};

const MOST_READS: u32 = 50;

/// A file's content, and the mark that stood while the file had that content.
pub struct Sighting {
    pub content: Content,
    pub probe: Probe,
    file: Option<FileId>,
}

impl Sighting {
    const NOTHING: Self = Self { content: Content::Blank, probe: Probe::Free, file: None };

    /// Reads, probes, and reads again. A holder marks before its first write and unmarks after its
    /// last, and no two writes are alike. So if the reads agree, neither was torn, and `running`
    /// without a mark was really left behind.
    pub fn take(dir: &Dir, place: &Place) -> io::Result<Self> {
        let name = &place.file_name;
        let (file, id) = match dir.open_to_read(name, place.target) {
            Err(missing) if missing.kind() == NotFound => {
                let probe = dir.probe(name, None);
                // A mark without a file is a deletion, unless a first run has started meanwhile.
                match probe.is_mark().then(|| dir.open_to_read(name, place.target)) {
                    Some(Ok(opened)) => opened,
                    _ => return Ok(Self { probe, ..Self::NOTHING }),
                }
            }
            opened => opened?,
        };
        if matches!(place.target, Target::Directory | Target::Device) {
            return Ok(Self {
                probe: dir.probe(name, Some(&file)),
                file: Some(id),
                ..Self::NOTHING
            });
        }
        let mut before = Head::read(&file)?;
        for _ in 0..MOST_READS {
            let probe = dir.probe(name, Some(&file));
            let after = Head::read(&file)?;
            if after == before {
                let mut content = after.content();
                // A writer that is descheduled in mid-write leaves a tear that holds still.
                if !(content.is_damaged() && probe.is_mark()) {
                    if let Content::Record(record) = &mut content {
                        notes::add_details(dir, place, record);
                        errors::restore(dir, place, record);
                    }
                    return Ok(Self { content, probe, file: Some(id) });
                }
                yield_now();
            }
            before = after;
        }
        Ok(Self { content: before.content(), probe: Probe::Narrow, file: Some(id) })
    }

    fn says_running(&self) -> bool {
        matches!(&self.content, Content::Record(record) if record.status == State::Running)
    }

    /// Whether the content is the work of a run whose mark could not be seen from here.
    fn is_out_of_sight(&self, dir: &Dir) -> bool {
        let Content::Record(record) = &self.content else { return false };
        record.status == State::Running
            && (self.probe == Probe::Hidden
                || (record.marked == Some(false) && self.probe != Probe::Free)
                || (record.host.as_deref() != Some(sys::host_name())
                    && dir.file_system() != FileSystem::Local))
    }

    /// Who holds the lock, given whether the file itself is known to be `locked`.
    fn holder(&self, dir: &Dir, locked: bool) -> Holder {
        match self.probe {
            Probe::Wide if matches!(self.content, Content::Record(_)) => Holder::Recorded,
            Probe::Wide => Holder::Erased,
            Probe::Narrow => Holder::Starting,
            Probe::Shared => Holder::Unrecorded,
            _ if locked || self.probe == Probe::Locked => {
                let own_words =
                    matches!(self.content, Content::Stamp(_)) || self.is_out_of_sight(dir);
                if own_words { Holder::Recorded } else { Holder::Unknown }
            }
            _ if self.is_out_of_sight(dir) => Holder::Unseen,
            _ => Holder::Nobody,
        }
    }

    fn into_look(self, name: &str, place: &Place, holder: Holder) -> Look {
        let is_gone = |pid| !sys::is_alive(pid);
        let inheritors = match &self.content {
            Content::Record(record)
                if holder == Holder::Recorded && record.pid.is_some_and(is_gone) =>
            {
                sys::processes_holding(&place.path)
            }
            _ => Vec::new(),
        };
        // What is in a file that is only locked says nothing about the job.
        let content = match self.content {
            Content::Foreign if !place.is_lock_file() => Content::Blank,
            content => content,
        };
        let path = place.path.to_string_lossy().into_owned();
        Look { content, inheritors, ..Look::blank(name, path, holder, Timestamp::now()) }
    }

    /// Holders that are not joblock leave no mark, so this looks for them in the kernel's `table` of
    /// locks. Reading that is slow, and is left until it is needed.
    pub fn settle(
        self,
        name: &str,
        place: &Place,
        dir: &Dir,
        table: &mut Option<LockTable>,
    ) -> Result<Look> {
        let unmarked = self.file.filter(|_| matches!(self.probe, Probe::Unmarked | Probe::Hidden));
        let locked =
            unmarked.is_some_and(|file| table.get_or_insert_with(LockTable::read).has(file));
        let holder = self.holder(dir, locked);
        if holder == Holder::Nobody && self.says_running() {
            // The table is younger than the sighting: a crash stands only if nothing has changed.
            let later = Self::take(dir, place).map_err(|cause| place.open_error(cause))?;
            if later.content != self.content {
                let holder = Some(later.holder(dir, false)).filter(|holder| holder.exists());
                return Ok(later.into_look(name, place, holder.unwrap_or(Holder::Unseen)));
            }
        }
        Ok(self.into_look(name, place, holder))
    }
}

pub fn busy(name: &str, place: &Place) -> Look {
    let unknown = if place.is_lock_file() { Holder::Unknown } else { Holder::Unrecorded };
    let Ok(dir) = Dir::open(place.directory()) else {
        return Sighting::NOTHING.into_look(name, place, unknown);
    };
    let sighting = Sighting::take(&dir, place).unwrap_or(Sighting::NOTHING);
    let holder = match sighting.holder(&dir, true) {
        Holder::Unknown | Holder::Starting if !place.is_lock_file() => unknown,
        holder => holder,
    };
    let look = sighting.into_look(name, place, holder);
    Look { notes: notes::load_all(&dir, place, |_| true), ..look }
}

pub fn named(places: &Places, names: &[&str]) -> Result<Vec<Result<Look>>> {
    let jobs = names.iter().map(|&name| (name, places.of(name)));
    let Some(dir) = open(&places.directory)? else {
        let nothing = |(name, place)| Ok(Sighting::NOTHING.into_look(name, &place, Holder::Nobody));
        return Ok(jobs.map(nothing).collect());
    };
    let sighted: Vec<_> =
        jobs.map(|(name, place)| (name, Sighting::take(&dir, &place), place)).collect();
    let mut table = None;
    let settle = |(name, sighting, place): (_, io::Result<Sighting>, Place)| {
        let sighting = sighting.map_err(|cause| place.open_error(cause))?;
        let look = sighting.settle(name, &place, &dir, &mut table)?;
        Ok(Look { notes: notes::load_all(&dir, &place, |_| true), ..look })
    };
    Ok(sighted.into_iter().map(settle).collect())
}

pub fn open(directory: &Path) -> Result<Option<Dir>> {
    match Dir::open(directory) {
        Ok(dir) => Ok(Some(dir)),
        Err(missing) if missing.kind() == NotFound => Ok(None),
        Err(cause) => Err(Error::io("open the directory", directory.display(), &cause)),
    }
}

//! Seeing who holds a lock file, without taking it.

use std::io::{self, ErrorKind::NotFound};
use std::path::Path;
use std::thread::{sleep, yield_now};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Place;
use super::bytes::Head;
use crate::record::Content;
use crate::store::{Holder, Look};
use crate::sys::{self, Dir, FileId, LockTable, Probe};
use crate::{Error, Result, State};

/// How long a refused run gives the winner to write its record. On Windows the winner has monitors
/// to outwait first, and a virus scanner may look at what it writes.
const STAMPING_TIME: Duration = Duration::from_millis(if cfg!(windows) { 500 } else { 20 });
const MOST_READS: u32 = 50;

/// A file's content, and the mark that stood while the file had that content.
struct Sighting {
    content: Content,
    probe: Probe,
    file: Option<FileId>,
}

impl Sighting {
    const NOTHING: Self = Self { content: Content::Blank, probe: Probe::Free, file: None };

    /// Reads, probes, and reads again. A holder marks before its first write and unmarks after its
    /// last, and no two writes are alike. So if the reads agree, neither was torn, and `running`
    /// without a mark was really left behind.
    fn take(dir: &Dir, place: &Place) -> io::Result<Self> {
        let name = &place.file_name;
        let (file, id) = match dir.open_to_read(name) {
            Err(missing) if missing.kind() == NotFound => {
                return Ok(Self { probe: dir.probe(name, None), ..Self::NOTHING });
            }
            opened => opened?,
        };
        let mut before = Head::read(&file)?;
        for _ in 0..MOST_READS {
            let probe = dir.probe(name, Some(&file));
            let after = Head::read(&file)?;
            if after == before {
                let content = after.content();
                // A writer that is descheduled in mid-write leaves a tear that holds still.
                if !(matches!(content, Content::Damaged(_)) && probe.is_mark()) {
                    return Ok(Self { content, probe, file: Some(id) });
                }
                yield_now();
            }
            before = after;
        }
        Ok(Self { content: before.content(), probe: Probe::Taken, file: Some(id) })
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
                || (record.host.as_deref() != Some(sys::host_name()) && dir.is_remote()))
    }

    /// Who holds the lock, given whether the file itself is known to be `locked`.
    fn holder(&self, dir: &Dir, locked: bool) -> Holder {
        match self.probe {
            Probe::Stamped if matches!(self.content, Content::Record(_)) => Holder::Recorded,
            Probe::Stamped | Probe::Taken => Holder::Unknown,
            _ if locked || self.probe == Probe::Locked => {
                let own_words =
                    matches!(self.content, Content::Stamp(_)) || self.is_out_of_sight(dir);
                if own_words { Holder::Recorded } else { Holder::Unknown }
            }
            _ if self.is_out_of_sight(dir) => Holder::Unseen,
            _ => Holder::Nobody,
        }
    }

    fn into_look(self, name: String, place: &Place, holder: Holder) -> Look {
        let path = place.path.to_string_lossy().into_owned();
        Look { name, path, content: self.content, holder, now: Timestamp::now() }
    }
}

/// Who has just refused us. Until the winner has stamped, the record is the previous run's.
pub fn refused(name: &str, place: &Place, dir: &Dir) -> Look {
    let start = Instant::now();
    loop {
        let sighting = Sighting::take(dir, place).unwrap_or(Sighting::NOTHING);
        if sighting.probe == Probe::Stamped
            || !place.is_lock_file()
            || start.elapsed() >= STAMPING_TIME
        {
            let holder = sighting.holder(dir, true);
            return sighting.into_look(name.to_owned(), place, holder);
        }
        sleep(Duration::from_micros(250));
    }
}

pub fn named(
    directory: &Path,
    jobs: impl IntoIterator<Item = (String, Place)>,
) -> Result<Vec<Result<Look>>> {
    let jobs = jobs.into_iter();
    let Some(dir) = open(directory)? else {
        return Ok(jobs
            .map(|(name, place)| Ok(Sighting::NOTHING.into_look(name, &place, Holder::Nobody)))
            .collect());
    };
    Ok(settle(&dir, jobs.map(|(name, place)| sight(&dir, name, place)).collect()))
}

/// Every record and stamp in the directory, but not other programs' `.lock` files.
pub fn all(directory: &Path) -> Result<Vec<Result<Look>>> {
    let Some(dir) = open(directory)? else { return Ok(Vec::new()) };
    let unlistable = |cause| Error::store("list", directory.display(), cause);
    let mut jobs = Vec::new();
    for entry in directory.read_dir().map_err(unlistable)? {
        let entry = entry.map_err(unlistable)?;
        let place = Place::new(directory, entry.file_name());
        if !place.is_lock_file() || !entry.file_type().is_ok_and(|kind| kind.is_file()) {
            continue;
        }
        // No name maps to a dot file, so one that cannot be read is another program's.
        let hidden = place.file_name.as_encoded_bytes().starts_with(b".");
        match sight(&dir, place.job_name(), place) {
            Ok(Job {
                sighting: Sighting { content: Content::Blank | Content::Foreign, probe, .. },
                ..
            }) if !probe.is_mark() => {}
            Err(_) if hidden => {}
            job => jobs.push(job),
        }
    }
    Ok(settle(&dir, jobs))
}

struct Job {
    name: String,
    place: Place,
    sighting: Sighting,
}

fn sight(dir: &Dir, name: String, place: Place) -> Result<Job> {
    let sighting = Sighting::take(dir, &place).map_err(|cause| place.open_error(cause))?;
    Ok(Job { name, place, sighting })
}

fn open(directory: &Path) -> Result<Option<Dir>> {
    match Dir::open(directory) {
        Ok(dir) => Ok(Some(dir)),
        Err(missing) if missing.kind() == NotFound => Ok(None),
        Err(cause) => Err(Error::store("open the directory", directory.display(), cause)),
    }
}

/// Holders that are not joblock leave no mark, so this looks for them in the kernel's table of
/// locks. That is slow, and is done at most once.
fn settle(dir: &Dir, jobs: Vec<Result<Job>>) -> Vec<Result<Look>> {
    let mut table = None;
    let mut settle = |Job { name, place, sighting }| {
        let unmarked =
            sighting.file.filter(|_| matches!(sighting.probe, Probe::Unmarked | Probe::Hidden));
        let locked =
            unmarked.is_some_and(|file| table.get_or_insert_with(LockTable::read).has(file));
        let holder = sighting.holder(dir, locked);
        if holder == Holder::Nobody && sighting.says_running() {
            // The table is younger than the sighting: a crash stands only if nothing has changed.
            let later = Sighting::take(dir, &place).map_err(|cause| place.open_error(cause))?;
            if later.content != sighting.content {
                let holder = Some(later.holder(dir, false)).filter(|holder| holder.exists());
                return Ok(later.into_look(name, &place, holder.unwrap_or(Holder::Unseen)));
            }
        }
        Ok(sighting.into_look(name, &place, holder))
    };
    jobs.into_iter().map(|job| settle(job?)).collect()
}

//! Side files: `job.lock.PART` beside `job.lock`, and the store's own `joblock.pause`.
//!
//! Their names do not end in `.lock`, so 0.1 leaves them alone. Like a lock file, one is never
//! reached through a link, and is written only if it is blank or begins as joblock's files do.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind::NotFound, Read};
use std::time::Duration;

use super::Place;
use super::bytes::{Head, retry};
use crate::model::record::{self, SIGNATURE};
use crate::side::{Part, Sides};
use crate::store::Change;
use crate::sys::{self, Dir, LockFile, Side};
use crate::{Error, Result};

pub const PAUSE_OF_ALL: &str = "joblock.pause";
/// How long to outwait others who change the same note. One that is stopped must not stop us.
const UPDATE_TIME: Duration = Duration::from_secs(5);
const MOST_READS: u32 = 50;
/// No log of ours is as long as this.
const LONGEST_LOG: u64 = 4 << 20;

pub fn file_name(lock: &Place, part: Part) -> OsString {
    if part == Part::PauseOfAll {
        return PAUSE_OF_ALL.into();
    }
    let mut name = lock.file_name.clone();
    name.extend([".".as_ref(), part.as_str().as_ref()]);
    name
}

pub fn load(lock: &Place, parts: &[Part]) -> Sides {
    let mut sides = Sides::default();
    for &part in parts.iter().filter(|_| lock.is_lock_file()) {
        let file = SideFile::new(lock, part);
        // Most jobs have few side files, and this spares opening the directory for the others.
        if !file.place.path.symlink_metadata().is_err_and(|cause| cause.kind() == NotFound) {
            let loaded = match Dir::open(lock.directory()) {
                Ok(dir) => file.read(&dir),
                Err(cause) => Err(file.place.error("read", cause)),
            };
            sides.0.push((part, loaded));
        }
    }
    sides
}

pub struct SideFile<'a> {
    lock: &'a Place,
    place: Place,
    part: Part,
}

impl<'a> SideFile<'a> {
    pub fn new(lock: &'a Place, part: Part) -> Self {
        Self { lock, place: Place::new(lock.directory(), file_name(lock, part)), part }
    }

    /// One that may be written.
    pub fn of(lock: &'a Place, part: Part) -> Result<Self> {
        if !lock.is_lock_file() {
            return Err(Error::invalid(format_args!(
                "{} is only locked, so nothing can be kept about its job: \
                 use a path that ends in .lock",
                lock.path.display()
            )));
        }
        Ok(Self::new(lock, part))
    }

    pub fn read(&self, dir: &Dir) -> Result<Vec<u8>> {
        let file = match dir.open_side_to_read(&self.side(&self.place)) {
            Err(missing) if missing.kind() == NotFound => return Ok(Vec::new()),
            opened => opened.map_err(|cause| self.place.open_error(cause))?,
        };
        let read = if self.part.is_log() { read_log(&file) } else { read_note(&file) };
        read.map_err(|cause| self.place.error("read", cause))
    }

    /// The note's own lock keeps writers apart. Readers take none, and read until two reads agree.
    pub fn update(&self, change: Change) -> Result<()> {
        if self.place.path.symlink_metadata().is_err() && change(&[]).is_none() {
            return Ok(());
        }
        let dir = self.lock.open_or_create_directory()?;
        let file = self.open_to_write(&dir, &self.place)?;
        let written = lock(&file).and_then(|()| self.rewrite(&dir, file.writable()?, change));
        file.unlock();
        written.map_err(|cause| self.place.error("write", cause))
    }

    pub fn append(&self, line: &[u8]) -> Result<u64> {
        let file = self.open_to_write(&self.open_directory()?, &self.place)?;
        let written = file.writable().and_then(|file| append(file, line));
        written.map_err(|cause| self.place.error("write", cause))
    }

    /// Writes a new file and renames it, so that a kill leaves the old log or the new one.
    pub fn replace(&self, log: &[u8]) -> Result<()> {
        let dir = self.open_directory()?;
        let mut name = self.place.file_name.clone();
        name.push(".new");
        let new = Place::new(self.lock.directory(), name);
        let file = self.open_to_write(&dir, &new)?;
        let written = file.writable().and_then(|file| fill(file, log));
        drop(file);
        written.map_err(|cause| new.error("write", cause))?;
        std::fs::rename(&new.path, &self.place.path).map_err(|it| self.place.error("replace", it))
    }

    fn rewrite(&self, dir: &Dir, file: &File, change: Change) -> io::Result<()> {
        let head = own_head(file)?;
        let Some(note) = change(&head.bytes) else { return Ok(()) };
        head.overwrite(file, note)?;
        // A period that a power cut gave back would be run twice.
        if self.part == Part::Period {
            file.sync_data()?;
            if head.bytes.is_empty() {
                dir.sync()?;
            }
        }
        Ok(())
    }

    fn open_directory(&self) -> Result<Dir> {
        Dir::open(self.lock.directory()).map_err(|cause| self.place.error("write", cause))
    }

    fn open_to_write(&self, dir: &Dir, place: &Place) -> Result<LockFile> {
        dir.open_side_to_write(&self.side(place)).map_err(|cause| place.open_error(cause))
    }

    fn side<'b>(&'b self, place: &'b Place) -> Side<'b> {
        let is_of_a_job = !self.lock.job_name().is_empty();
        Side {
            name: &place.file_name,
            lock_file: is_of_a_job.then_some(&self.lock.file_name),
            is_private: self.part == Part::Output,
        }
    }
}

fn lock(file: &LockFile) -> io::Result<()> {
    file.writable()?;
    let try_once = || file.try_lock(false).map(|won| won.then_some(())).transpose();
    retry(UPDATE_TIME, try_once)
        .unwrap_or_else(|| Err(io::Error::other("another process keeps it locked")))
}

/// The start of the file, unless it is somebody's data. A torn write may have cut the signature.
fn own_head(file: &File) -> io::Result<Head> {
    let head = Head::read(file)?;
    let text = record::trim(&head.bytes);
    let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let is_blank = text.is_empty();
    if text.starts_with(SIGNATURE)
        || (SIGNATURE.starts_with(first_line) && (head.whole || !is_blank))
    {
        Ok(head)
    } else {
        Err(io::Error::other("it holds data that is not joblock's: move it away"))
    }
}

fn read_note(file: &File) -> io::Result<Vec<u8>> {
    let mut before = own_head(file)?;
    for _ in 0..MOST_READS {
        let after = own_head(file)?;
        if after == before {
            break;
        }
        before = after;
    }
    Ok(before.bytes)
}

fn read_log(mut file: &File) -> io::Result<Vec<u8>> {
    own_head(file)?;
    io::Seek::rewind(&mut file)?;
    let mut log = Vec::new();
    file.take(LONGEST_LOG).read_to_end(&mut log)?;
    Ok(log)
}

fn append(file: &File, line: &[u8]) -> io::Result<u64> {
    own_head(file)?;
    let mut length = file.metadata()?.len();
    if length >= LONGEST_LOG {
        return Err(io::Error::other("it is full, and could not be pruned: delete it"));
    }
    let mut last = [b'\n'];
    sys::read_at(file, &mut last, length.saturating_sub(1))?;
    // Half a line that was left behind must not spoil this one.
    if last != [b'\n'] {
        sys::write_at(file, b"\n", length)?;
        length += 1;
    }
    sys::write_at(file, line, length)?;
    Ok(length + line.len() as u64)
}

fn fill(file: &File, log: &[u8]) -> io::Result<()> {
    own_head(file)?;
    sys::write_at(file, log, 0)?;
    file.set_len(log.len() as u64)
}

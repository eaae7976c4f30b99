//! Ledgers, a side file each: `job.lock.told` for a job's hooks, and `joblock.told...` for a channel.

use std::fs::{File, TryLockError};
use std::sync::Arc;

use jiff::Timestamp;

use super::look;
use super::place::{Place, Places};
use super::side::{self, SideFile};
use crate::store::{HOOKS_LEDGER, Ledger};
use crate::sys::{self, Dir};
use crate::{Error, Result};

pub struct FileLedger {
    places: Arc<Places>,
    /// The job's lock file, or the place that stands for the store.
    owner: Place,
    part: String,
    file: Option<File>,
}

impl FileLedger {
    pub fn new(places: Arc<Places>, owner: Place, part: &str) -> Result<Self> {
        if !owner.is_lock_file() {
            let cause = "it is only locked: use a path that ends in .lock";
            return Err(Error::store("note what was told of", owner.path.display(), cause));
        }
        Ok(Self { places, owner, part: part.into(), file: None })
    }

    /// It may hold an error's text.
    fn side<'a>(&'a self, dir: &'a Dir) -> SideFile<'a> {
        let of_store =
            || SideFile::called(format!("joblock.{}", self.part).into(), dir, &self.owner);
        let of_job = || SideFile::new(dir, &self.owner, &self.part);
        if self.owner.is_of_a_job() { of_job() } else { of_store() }.private()
    }

    fn open(&mut self) -> Result<&File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                let dir = self.open_directory()?;
                self.side(&dir).write(|file| file.writable()?.try_clone())?
            }
        };
        Ok(self.file.insert(file))
    }

    /// A new machine has no default store yet. One that was named may be mistyped or not mounted.
    fn open_directory(&self) -> Result<Dir> {
        if self.places.default.is_some() {
            return self.places.open_or_create();
        }
        let directory = self.owner.directory();
        let missing = || Error::store("read", directory.display(), "there is no such directory");
        look::open(directory)?.ok_or_else(missing)
    }

    fn error(&self, action: &str, cause: &std::io::Error) -> Error {
        Error::io(&format!("{action} what was told in"), self.owner.directory().display(), cause)
    }
}

pub fn of_hooks<'a>(dir: &'a Dir, lock: &'a Place) -> SideFile<'a> {
    SideFile::new(dir, lock, HOOKS_LEDGER).private()
}

impl Ledger for FileLedger {
    fn try_lock(&mut self) -> Result<bool> {
        match self.open()?.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(cause)) => Err(self.error("lock", &cause)),
        }
    }

    fn read(&mut self) -> Result<(Vec<u8>, Timestamp)> {
        let stored = match (&self.file, look::open(self.owner.directory())?) {
            (Some(file), _) => {
                side::read_whole(file).map_err(|cause| self.error("read", &cause))?
            }
            (None, Some(dir)) => self.side(&dir).read(side::read_whole)?,
            (None, None) => Vec::new(),
        };
        Ok((stored, Timestamp::now()))
    }

    fn write(&mut self, ledger: &[u8]) -> Result<()> {
        let file = self.open()?;
        let written =
            sys::write_at(file, ledger, 0).and_then(|()| file.set_len(ledger.len() as u64));
        written.map_err(|cause| self.error("write", &cause))
    }
}

//! Ledgers, a side file each: `job.lock.told` for a job's hooks, and `joblock.told...` for a channel.

use std::fs::{File, TryLockError};

use jiff::Timestamp;

use super::look;
use super::place::Place;
use super::side::{self, SideFile};
use crate::store::{HOOKS_LEDGER, Ledger};
use crate::sys::{self, Dir};
use crate::{Error, Result};

pub struct FileLedger {
    /// The job's lock file, or the place that stands for the store.
    owner: Place,
    part: String,
    file: Option<File>,
}

impl FileLedger {
    pub fn new(owner: Place, part: &str) -> Result<Self> {
        if !owner.is_lock_file() {
            let cause = "it is only locked: use a path that ends in .lock";
            return Err(Error::store("note what was told of", owner.path.display(), cause));
        }
        Ok(Self { owner, part: part.into(), file: None })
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
                let dir = Dir::open(self.owner.directory())
                    .map_err(|cause| self.error("note", &cause))?;
                self.side(&dir).write(|file| file.writable()?.try_clone())?
            }
        };
        Ok(self.file.insert(file))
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

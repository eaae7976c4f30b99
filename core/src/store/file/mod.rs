//! The file store: one lock file for each job, locked by the kernel, and side files beside it.

mod bytes;
mod hazards;
mod hold;
mod list;
mod look;
mod place;
mod side;
mod take;

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use self::place::Place;
use self::side::SideFile;
use self::take::Contender;
use super::{Change, Hold, Look, Session, Store, Visitor, Wanted};
use crate::model::name;
use crate::side::{Part, Sides};
use crate::{Error, Result};

/// On Windows the winner has monitors to outwait first, and a virus scanner may look at what it
/// writes.
const RECORDING_TIME: Duration = Duration::from_millis(if cfg!(windows) { 500 } else { 20 });

#[derive(Clone)]
pub struct FileStore {
    /// Absolute, so that the work may change directory.
    directory: PathBuf,
    /// The one file that every name means, when the `path` option is set.
    only: Option<Place>,
}

impl FileStore {
    pub fn in_directory(directory: &Path) -> Result<Self> {
        Ok(Self { directory: absolute(directory)?, only: None })
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let place = Place::of_path(&absolute(path)?)?;
        Ok(Self { directory: place.directory().to_owned(), only: Some(place) })
    }

    fn place_of(&self, name: &str) -> Place {
        match &self.only {
            Some(place) => place.clone(),
            None => Place::new(&self.directory, name::file_name(name).into()),
        }
    }
}

impl Store for FileStore {
    fn address(&self, name: &str) -> String {
        let place = self.place_of(name);
        let directory = self.directory.canonicalize().unwrap_or_else(|_| self.directory.clone());
        directory.join(&place.file_name).to_string_lossy().into_owned()
    }

    fn lock_file(&self, name: &str) -> Option<PathBuf> {
        Some(self.place_of(name).path)
    }

    fn open(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(FileSession { store: self.clone(), contender: Contender::default() }))
    }
}

/// It keeps nothing open once it has won, so the work cannot close anything of its.
struct FileSession {
    store: FileStore,
    contender: Contender,
}

impl Session for FileSession {
    fn place(&self) -> String {
        let only = self.store.only.as_ref().map(|place| &place.path);
        only.unwrap_or(&self.store.directory).to_string_lossy().into_owned()
    }

    fn exists(&self) -> bool {
        self.store.directory.is_dir()
    }

    fn now(&mut self) -> Result<Timestamp> {
        Ok(Timestamp::now())
    }

    fn try_lock(&mut self, wanted: &Wanted) -> Result<Option<(usize, Box<dyn Hold>)>> {
        self.contender.try_lock(&self.store, wanted)
    }

    fn sleep(&mut self, wanted: &Wanted, limit: Duration) -> Result<()> {
        self.contender.sleep(&self.store, wanted, limit);
        Ok(())
    }

    fn look(&mut self, names: &[&str], parts: &[Part]) -> Result<Vec<Result<Look>>> {
        let jobs = names.iter().map(|&name| (name, self.store.place_of(name)));
        look::named(&self.store.directory, jobs, parts)
    }

    fn look_at_busy(&mut self, name: &str, parts: &[Part]) -> Result<Look> {
        Ok(look::busy(name, &self.store.place_of(name), parts))
    }

    fn list(&mut self, parts: &[Part], each: Visitor) -> Result<()> {
        match &self.store.only {
            Some(place) => each(self.look(&[&place.job_name()], parts)?.remove(0)),
            None => list::all(&self.store.directory, parts, each)?,
        }
        Ok(())
    }

    fn recording_time(&self) -> Duration {
        RECORDING_TIME
    }

    fn warnings(&self) -> Vec<String> {
        hazards::of_directory(&self.store.directory).into_iter().collect()
    }

    fn load(&mut self, name: &str, parts: &[Part]) -> Sides {
        side::load(&self.store.place_of(name), parts)
    }

    fn update(&mut self, name: &str, part: Part, change: Change) -> Result<()> {
        SideFile::of(&self.store.place_of(name), part)?.update(change)
    }

    fn append(&mut self, name: &str, part: Part, line: &[u8]) -> Result<u64> {
        SideFile::of(&self.store.place_of(name), part)?.append(line)
    }

    fn replace(&mut self, name: &str, part: Part, log: &[u8]) -> Result<()> {
        SideFile::of(&self.store.place_of(name), part)?.replace(log)
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    if path.is_absolute() {
        return Ok(path.to_owned());
    }
    std::path::absolute(path).map_err(|cause| Error::io("find", path.display(), &cause))
}

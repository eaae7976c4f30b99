//! The file store: one lock file for each job, locked by the kernel, and side files beside it.

mod bytes;
mod errors;
mod faults;
mod former;
mod hazards;
mod hold;
mod ledger;
mod list;
mod logs;
mod look;
mod moving;
mod notes;
mod place;
mod releases;
mod side;
mod take;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use self::ledger::FileLedger;
pub use self::place::{DefaultStore, Former};
use self::place::{Place, Places};
use self::take::Contender;
use super::{Hold, Ledger, Rewrite, Session, Store, Visitor, Wanted};
use crate::model::history::Output;
use crate::model::look::Look;
use crate::model::name;
use crate::model::notes::NoteKind;
use crate::sys::Dir;
use crate::{Error, PastRun, Result, Timestamp};

/// On Windows the winner has monitors to outwait first, and a virus scanner may look at what it
/// writes.
const RECORDING_TIME: Duration = Duration::from_millis(if cfg!(windows) { 500 } else { 20 });

pub struct FileStore(Arc<Places>);

impl FileStore {
    pub fn in_directory(directory: &Path) -> Result<Self> {
        Ok(Self(Arc::new(Places { directory: absolute(directory)?, only: None, default: None })))
    }

    pub fn by_default(directory: PathBuf, store: DefaultStore) -> Self {
        Self(Arc::new(Places { directory, only: None, default: Some(store) }))
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let place = Place::of_path(&absolute(path)?)?;
        let directory = place.directory().to_owned();
        Ok(Self(Arc::new(Places { directory, only: Some(place), default: None })))
    }
}

impl Store for FileStore {
    fn place(&self) -> String {
        let only = self.0.only.as_ref().map(|place| &place.path);
        only.unwrap_or(&self.0.directory).to_string_lossy().into_owned()
    }

    fn address(&self, name: &str) -> String {
        let directory = &self.0.directory;
        let directory = directory.canonicalize().unwrap_or_else(|_| directory.clone());
        directory.join(self.0.of(name).file_name).to_string_lossy().into_owned()
    }

    fn lock_file(&self, name: &str) -> Option<PathBuf> {
        Some(self.0.of(name).path)
    }

    fn exists(&self) -> bool {
        self.0.directory.is_dir() || !former::all(&self.0).is_empty()
    }

    fn warnings(&self) -> Vec<String> {
        hazards::of_directory(&self.0.directory).into_iter().collect()
    }

    fn notices(&self) -> Vec<String> {
        former::notices(&self.0)
    }

    fn faults(&self, names: &[&str]) -> Vec<String> {
        faults::all(&self.0, names)
    }

    fn recording_time(&self) -> Duration {
        RECORDING_TIME
    }

    fn open(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(FileSession { places: self.0.clone(), contender: Contender::default() }))
    }

    fn ledger(&self, job: Option<&str>, part: &str) -> Result<Box<dyn Ledger>> {
        let of_store = || Place::new(&self.0.directory, name::SUFFIX.into());
        let owner = job.map_or_else(of_store, |name| self.0.of(name));
        Ok(Box::new(FileLedger::new(self.0.clone(), owner, part)?))
    }
}

/// It keeps nothing open once it has won, so the work cannot close anything of its.
struct FileSession {
    places: Arc<Places>,
    contender: Contender,
}

impl FileSession {
    fn with_pause_of_bare_name(&self, mut look: Look) -> Look {
        if self.places.has_bare_name(look.whole_name())
            && let Ok(dir) = Dir::open(&self.places.directory)
        {
            let job = look.whole_name().to_owned();
            notes::load_pause_of_bare_name(&mut look.notes, &dir, &self.places.of(&job), &job);
        }
        look
    }

    fn read_log<T>(
        &self,
        name: &str,
        read: impl Fn(&Dir, &Place) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        if let Some(old) = former::find(&self.places, name) {
            return read(&old.dir, &old.lock);
        }
        let place = self.places.of(name);
        match look::open(place.directory())? {
            Some(dir) if place.is_lock_file() => read(&dir, &place),
            _ => Ok(Vec::new()),
        }
    }
}

impl Session for FileSession {
    fn try_lock(&mut self, wanted: &Wanted) -> Result<Option<(usize, Box<dyn Hold>)>> {
        self.contender.try_lock(&self.places, wanted)
    }

    fn sleep(&mut self, wanted: &Wanted, limit: Duration) -> Result<()> {
        self.contender.sleep(&self.places, wanted, limit);
        Ok(())
    }

    fn look(&mut self, names: &[&str]) -> Result<Vec<Result<Look>>> {
        let complete = |look: Result<Look>| {
            Ok(self.with_pause_of_bare_name(former::complete(&self.places, look?)?))
        };
        Ok(look::named(&self.places, names)?.into_iter().map(complete).collect())
    }

    fn look_at_busy(&mut self, name: &str) -> Result<Look> {
        Ok(self.with_pause_of_bare_name(match former::look(&self.places, name) {
            Some(Ok(look)) if look.holder.exists() => look,
            _ => look::busy(name, &self.places.of(name)),
        }))
    }

    fn list(&mut self, each: Visitor) -> Result<()> {
        let mut each = |look: Result<Look>| each(look.map(|it| self.with_pause_of_bare_name(it)));
        match &self.places.only {
            Some(place) => each(look::named(&self.places, &[&place.job_name()])?.remove(0)),
            None => {
                let mut listed = HashSet::new();
                for look in former::all(&self.places) {
                    listed.extend(look.as_ref().map(|look| look.name.clone()));
                    each(look);
                }
                list::all(&self.places.directory, &mut |look| match look {
                    Ok(look) if listed.contains(&look.name) => {}
                    look => each(look),
                })?;
            }
        }
        Ok(())
    }

    fn history(&mut self, name: &str) -> Result<Vec<PastRun>> {
        self.history_since(name, None)
    }

    fn history_since(&mut self, name: &str, since: Option<Timestamp>) -> Result<Vec<PastRun>> {
        self.read_log(name, |dir, lock| logs::history(dir, lock, since))
    }

    fn outputs(&mut self, name: &str) -> Result<Vec<Output>> {
        self.read_log(name, logs::outputs)
    }

    fn rewrite_note(&mut self, name: &str, kind: NoteKind, rewrite: Rewrite) -> Result<()> {
        moving::rewrite_note(&self.places, name, kind, rewrite)
    }
}

/// So that the work may change directory.
fn absolute(path: &Path) -> Result<PathBuf> {
    if path.is_absolute() {
        return Ok(path.to_owned());
    }
    std::path::absolute(path).map_err(|cause| Error::io("find", path.display(), &cause))
}

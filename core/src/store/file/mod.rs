//! The file store: one lock file for each job, locked by the kernel.

mod bytes;
mod hold;
mod look;
mod take;

use std::ffi::OsString;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use super::{Look, Store, Taken, Wait};
use crate::{Error, Result, name};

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
        let whole = absolute(path)?;
        let is_file = !path.to_string_lossy().ends_with(std::path::is_separator);
        let Some((directory, file_name)) =
            whole.parent().zip(whole.file_name()).filter(|_| is_file)
        else {
            return Err(Error::invalid(format_args!(
                "the path {} is a directory, not a file",
                path.display()
            )));
        };
        Ok(Self {
            directory: directory.to_owned(),
            only: Some(Place::new(directory, file_name.into())),
        })
    }

    fn place_of(&self, name: &str) -> Place {
        self.only
            .clone()
            .unwrap_or_else(|| Place::new(&self.directory, name::file_name(name).into()))
    }
}

impl Store for FileStore {
    fn address(&self, name: &str) -> String {
        let place = self.place_of(name);
        let directory = self.directory.canonicalize().unwrap_or_else(|_| self.directory.clone());
        directory.join(&place.file_name).to_string_lossy().into_owned()
    }

    fn take(&self, name: &str, wait: &Wait) -> Result<Taken> {
        take::take(name, self.place_of(name), wait)
    }

    fn look(&self, names: &[&str]) -> Result<Vec<Result<Look>>> {
        look::named(
            &self.directory,
            names.iter().map(|&name| (name.to_owned(), self.place_of(name))),
        )
    }

    fn list(&self) -> Result<Vec<Result<Look>>> {
        match &self.only {
            Some(place) => look::named(&self.directory, [(place.job_name(), place.clone())]),
            None => look::all(&self.directory),
        }
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    if path.is_absolute() {
        return Ok(path.to_owned());
    }
    std::path::absolute(path).map_err(|cause| Error::store("find", path.display(), cause))
}

/// Where a lock file is.
#[derive(Clone)]
struct Place {
    /// Absolute.
    path: PathBuf,
    file_name: OsString,
}

impl Place {
    fn new(directory: &Path, file_name: OsString) -> Self {
        let mut path = PathBuf::with_capacity(directory.as_os_str().len() + 1 + file_name.len());
        path.extend([directory, file_name.as_ref()]);
        Self { path, file_name }
    }

    fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn job_name(&self) -> String {
        name::of_file(&self.file_name.to_string_lossy())
    }

    /// A file by any other name may be somebody's data.
    fn is_lock_file(&self) -> bool {
        self.file_name.as_encoded_bytes().ends_with(name::SUFFIX.as_bytes())
    }

    fn error(&self, action: &str, cause: impl Display) -> Error {
        Error::store(action, self.path.display(), cause)
    }

    /// "Too many levels of symbolic links" helps nobody: say what is in the way.
    fn open_error(&self, cause: io::Error) -> Error {
        match self.path.symlink_metadata().map(|found| found.file_type()) {
            Ok(kind) if kind.is_symlink() => {
                self.error("open", "it is a symlink, not a regular file")
            }
            Ok(kind) if kind.is_dir() => {
                self.error("open", "it is a directory, not a regular file")
            }
            Ok(kind) if !kind.is_file() => {
                self.error("open", "it is a FIFO, socket or device, not a regular file")
            }
            _ => self.error("open", cause),
        }
    }
}

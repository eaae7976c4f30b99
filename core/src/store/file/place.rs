//! Where a file of the store is.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::model::name;
use crate::sys::{Dir, Target};
use crate::{Error, Result};

/// Where a store's jobs are.
pub struct Places {
    pub directory: PathBuf,
    /// The one file that every name means, when the `path` option is set.
    pub only: Option<Place>,
    /// Set if nobody has named the store.
    pub default: Option<DefaultStore>,
}

/// What is special about a store that nobody has named.
pub struct DefaultStore {
    /// The mode that it is created with.
    pub mode: u32,
    /// Where its jobs were before the default moved, latest first.
    pub formers: Vec<Former>,
    /// Under `sudo`, where the jobs are that the caller has without it.
    pub without_sudo: Vec<Former>,
    /// What to do if it cannot be written, given why.
    pub cure: fn(&io::Error) -> Option<String>,
}

/// A directory that may have jobs, perhaps among strangers' files.
pub struct Former {
    pub directory: PathBuf,
    /// Whether a user's files there count.
    pub trusts: Box<dyn Fn(u32) -> bool + Send + Sync>,
}

impl Places {
    pub fn of(&self, name: &str) -> Place {
        match &self.only {
            Some(place) => place.clone(),
            None => Place::new(&self.directory, name::file_name(name).into()),
        }
    }

    /// Whether the directory is joblock's, where that of a `path` is somebody else's.
    pub fn is_store(&self) -> bool {
        self.only.is_none()
    }

    /// With the `path` option every name is the same job.
    pub fn has_bare_name(&self, job: &str) -> bool {
        self.is_store() && name::bare(job).is_some()
    }

    pub fn open_or_create(&self) -> Result<Dir> {
        let directory = &self.directory;
        let mode = self.default.as_ref().map(|store| store.mode);
        let opened = match Dir::open(directory) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => match self.is_store() {
                true => Dir::create_store(directory, mode),
                false => Dir::create(directory),
            },
            opened => opened,
        };
        opened.map_err(|cause| {
            self.with_cure(Error::io("open the directory", directory.display(), &cause))
        })
    }

    /// Whoever gets an error from a default store may not know that there is such a thing.
    pub fn with_cure(&self, error: Error) -> Error {
        let cause = error.raw_os_error().map(io::Error::from_raw_os_error);
        match self.default.as_ref().zip(cause).and_then(|(store, cause)| (store.cure)(&cause)) {
            Some(cure) => Error::new(error.kind(), format_args!("{error}. {cure}"))
                .with_os_error(error.raw_os_error()),
            None => error,
        }
    }
}

#[derive(Clone)]
pub struct Place {
    /// Absolute.
    pub path: PathBuf,
    pub file_name: OsString,
    pub target: Target,
}

impl Place {
    pub fn new(directory: &Path, file_name: OsString) -> Self {
        let target = if has_suffix(&file_name) { Target::LockFile } else { Target::OtherFile };
        let mut path = PathBuf::with_capacity(directory.as_os_str().len() + 1 + file_name.len());
        path.extend([directory, file_name.as_ref()]);
        Self { path, file_name, target }
    }

    /// What the `path` option names. A directory called `x.lock` is not taken for one to lock: it
    /// is more likely the lock of a script that uses `mkdir`, which would not be excluded.
    pub fn of_path(path: &Path) -> Result<Self> {
        if cfg!(unix) && !has_suffix(path.as_os_str()) && path.is_dir() {
            let path = path.canonicalize().map_err(|it| Error::io("find", path.display(), &it))?;
            let file_name = path.file_name().unwrap_or(".".as_ref()).to_owned();
            return Ok(Self { path, file_name, target: Target::Directory });
        }
        match path.parent().zip(path.file_name()) {
            Some((directory, file_name))
                if !path.to_string_lossy().ends_with(std::path::is_separator) =>
            {
                let place = Self::new(directory, file_name.into());
                if !place.is_lock_file() && is_device(path) {
                    return Ok(Self { target: Target::Device, ..place });
                }
                Ok(place)
            }
            _ => Err(Error::invalid(format_args!(
                "the path {} is not a file, nor a directory that can be locked",
                path.display()
            ))),
        }
    }

    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn job_name(&self) -> String {
        name::of_file(&self.file_name.to_string_lossy())
    }

    /// The store's own notes go by the empty name.
    pub fn is_of_a_job(&self) -> bool {
        self.file_name != name::SUFFIX
    }

    /// Anything else may be somebody's data, so it is never written and has no side files.
    pub fn is_lock_file(&self) -> bool {
        self.target == Target::LockFile
    }

    pub fn error(&self, action: &str, cause: io::Error) -> Error {
        Error::io(action, self.path.display(), &cause)
    }

    /// "Too many levels of symbolic links" helps nobody: say what is in the way.
    pub fn open_error(&self, cause: io::Error) -> Error {
        let obstacle = match self.path.symlink_metadata().map(|found| found.file_type()) {
            Ok(kind) if kind.is_symlink() => "a symlink",
            Ok(kind) if kind.is_dir() && self.target != Target::Directory => "a directory",
            _ if self.target == Target::Device => return self.error("open", cause),
            Ok(kind) if !kind.is_file() && !kind.is_dir() => "a FIFO, socket or device",
            _ => return self.error("open", cause),
        };
        Error::store("open", self.path.display(), format!("it is {obstacle}, not a regular file"))
            .with_os_error(cause.raw_os_error())
    }
}

fn has_suffix(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().ends_with(name::SUFFIX.as_bytes())
}

#[cfg(unix)]
fn is_device(path: &Path) -> bool {
    use std::os::unix::fs::FileTypeExt;

    let kind = path.symlink_metadata().map(|found| found.file_type());
    kind.is_ok_and(|kind| kind.is_char_device() || kind.is_block_device())
}

#[cfg(not(unix))]
fn is_device(_path: &Path) -> bool {
    false
}

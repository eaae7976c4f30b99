//! Side files: `job.lock.PART` beside `job.lock`, and the store's own `joblock.pause`.
//!
//! Like a lock file, one is never reached through a link, and is written only if it is blank or
//! holds what joblock writes.

use std::ffi::OsString;
use std::fs::File;
use std::io::{
    self,
    ErrorKind::{NotFound, PermissionDenied},
    Read, Seek,
};
use std::time::Duration;

use super::bytes::lock_within;
use super::place::Place;
use crate::model::json::{self, SIGNATURE};
use crate::sys::{self, Dir, LockFile, Presence, Side};
use crate::{Error, Result};

/// No side file of ours is as long as this.
pub const LONGEST: u64 = 32 << 20;

/// How long to outwait others who change the same file. One that is stopped must not stop us.
const UPDATE_TIME: Duration = Duration::from_secs(5);

pub struct SideFile<'a> {
    pub dir: &'a Dir,
    lock: &'a Place,
    pub name: OsString,
    /// Whether it may hold secrets, so that only those who may write the record may read it.
    is_private: bool,
}

impl<'a> SideFile<'a> {
    pub fn new(dir: &'a Dir, lock: &'a Place, part: &str) -> Self {
        let mut name = OsString::with_capacity(lock.file_name.len() + 1 + part.len());
        name.extend([&*lock.file_name, ".".as_ref(), part.as_ref()]);
        Self::called(name, dir, lock)
    }

    pub fn called(name: OsString, dir: &'a Dir, lock: &'a Place) -> Self {
        Self { dir, lock, name, is_private: false }
    }

    pub fn private(self) -> Self {
        Self { is_private: true, ..self }
    }

    pub fn presence(&self) -> Presence {
        self.dir.presence_of(&self.side())
    }

    pub fn is_writable(&self) -> bool {
        let file = self.dir.open_side_to_write(&self.side());
        file.is_ok_and(|file| file.writable().is_ok())
    }

    /// What `read` makes of the file. One that is missing is empty.
    pub fn read(&self, read: fn(&File) -> io::Result<Vec<u8>>) -> Result<Vec<u8>> {
        match self.dir.open_side_to_read(&self.side()) {
            Ok(file) => read(&file).map_err(|cause| self.error("read", cause)),
            Err(missing) if missing.kind() == NotFound => Ok(Vec::new()),
            Err(cause) => Err(self.place().open_error(cause)),
        }
    }

    /// Opens or creates the file, for `write`.
    pub fn write<T>(&self, write: impl FnOnce(&LockFile) -> io::Result<T>) -> Result<T> {
        let file = self.open_to_write().map_err(|cause| self.place().open_error(cause))?;
        write(&file).map_err(|cause| self.error("write", cause))
    }

    /// Like [`write`](Self::write), with the file's own lock, which keeps its writers apart.
    pub fn write_locked<T>(&self, mut write: impl FnMut(&File) -> io::Result<T>) -> Result<T> {
        loop {
            let written = self.write(|file| {
                let writable = file.writable()?;
                let written = self.lock_in_place(file)?.then(|| write(writable));
                file.unlock();
                written.transpose()
            })?;
            if let Some(written) = written {
                return Ok(written);
            }
        }
    }

    /// Writes a new file and renames it, so that a kill or a power cut leaves the old content or
    /// the new.
    pub fn replace(&self, content: &[u8]) -> Result<()> {
        let new = self.with_suffix(".new");
        new.write(|file| {
            fill(file.writable()?, content)?;
            file.writable()?.sync_data()
        })?;
        std::fs::rename(new.place().path, self.place().path).map_err(|it| self.error("replace", it))
    }

    /// Removes the file, and any copy that a kill or a change of user has left. Where the directory
    /// does not allow that, the file is left empty.
    pub fn remove(&self) -> Result<()> {
        let (new, old) = (self.with_suffix(".new"), self.with_suffix(".old"));
        for copy in [Some(new), self.is_private.then_some(old)].into_iter().flatten() {
            if copy.exists() && copy.may_be_ours() {
                let _ = std::fs::remove_file(copy.place().path);
            }
        }
        if !self.exists() {
            return Ok(());
        }
        self.write(|file| fill(file.writable()?, &[]))?;
        let _ = std::fs::remove_file(self.place().path);
        Ok(())
    }

    fn exists(&self) -> bool {
        !matches!(self.presence(), Presence::Absent)
    }

    /// Another user's private file cannot be read to make sure.
    fn may_be_ours(&self) -> bool {
        match self.dir.open_side_to_read(&self.side()) {
            Ok(file) => read_whole(&file).is_ok(),
            Err(cause) => cause.kind() == PermissionDenied && self.is_private,
        }
    }

    pub fn error(&self, action: &str, cause: io::Error) -> Error {
        self.place().error(action, cause)
    }

    pub fn place(&self) -> Place {
        Place::new(self.lock.directory(), self.name.clone())
    }

    fn with_suffix(&self, suffix: &str) -> Self {
        let mut name = self.name.clone();
        name.push(suffix);
        Self { name, ..*self }
    }

    /// Whoever may write the store may write all of it, so another user's file is taken over.
    fn open_to_write(&self) -> io::Result<LockFile> {
        let open = || self.dir.open_side_to_write(&self.side());
        match open() {
            Ok(theirs) if theirs.writable().is_err() && self.dir.may_replace_files() => {
                if self.lock_in_place(&theirs)? {
                    self.put_copy_in_place(&theirs)?;
                }
                open()
            }
            // It cannot be copied, so it is left beside the new one.
            Err(denied)
                if denied.kind() == PermissionDenied
                    && self.is_private
                    && self.dir.may_replace_files() =>
            {
                std::fs::rename(self.place().path, self.with_suffix(".old").place().path)?;
                open()
            }
            opened => opened,
        }
    }

    fn put_copy_in_place(&self, theirs: &LockFile) -> io::Result<()> {
        let (content, new) = (read_whole(theirs.readable())?, self.with_suffix(".new"));
        let _ = std::fs::remove_file(new.place().path);
        let copy = self.dir.open_side_to_write(&new.side())?;
        fill(copy.writable()?, &content)?;
        copy.writable()?.sync_data()?;
        std::fs::rename(new.place().path, self.place().path)
    }

    /// Locks `file`, and answers whether it still has this name.
    fn lock_in_place(&self, file: &LockFile) -> io::Result<bool> {
        if !lock_within(UPDATE_TIME, file)? {
            return Err(io::Error::other("another process keeps it locked"));
        }
        Ok(self.dir.links_of(&self.name, file).is_some())
    }

    fn side(&self) -> Side<'_> {
        let lock_file = self.lock.is_of_a_job().then_some(&*self.lock.file_name);
        Side { name: &self.name, lock_file, is_private: self.is_private }
    }
}

/// All of the file, unless it is somebody's data.
pub fn read_whole(mut file: &File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.rewind()?;
    file.take(LONGEST).read_to_end(&mut content)?;
    check_is_ours(&content)?;
    Ok(content)
}

/// A torn write may have cut the signature, and a power cut may have left zeros in its place. The
/// first line that is not cut then decides, since indented JSON too begins with a lone `{`.
pub fn check_is_ours(content: &[u8]) -> io::Result<()> {
    let is_signed = |line: &[u8]| line.starts_with(SIGNATURE);
    let mut lines = json::trim(content).split(|&byte| byte == b'\n');
    let is_ours = match lines.find(|line| !SIGNATURE.starts_with(line)) {
        None => true,
        Some([0, ..]) => lines.any(is_signed),
        Some(first) => is_signed(first),
    };
    if is_ours {
        Ok(())
    } else {
        Err(io::Error::other("it holds data that is not joblock's: move it away"))
    }
}

fn fill(file: &File, content: &[u8]) -> io::Result<()> {
    read_whole(file)?;
    sys::write_at(file, content, 0)?;
    file.set_len(content.len() as u64)
}

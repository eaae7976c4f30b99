//! Opening and creating side files: whose count, and who may read them.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use rustix::fs::{self, Access, AtFlags, Mode, OFlags};
use rustix::process::geteuid;

use super::open::check_kind;
use super::{Dir, Facts, LockFile, os};
use crate::sys::{Presence, Side, Target};

const USE_A_DIRECTORY: &str = "use a store that not everyone can write to";

impl Dir {
    pub fn open_side_to_read(&self, side: &Side) -> io::Result<File> {
        let file = self.open_file(side.name, OFlags::RDONLY)?;
        self.check_side(side, os::facts_of(file.as_fd())?)?;
        Ok(file.into())
    }

    pub fn open_side_to_write(&self, side: &Side) -> io::Result<LockFile> {
        let file = self.open_or_create(side.name, true, || self.create_side(side))?;
        self.check_side(side, file.descriptor.facts)?;
        Ok(file)
    }

    pub fn presence_of(&self, side: &Side) -> Presence {
        let (directory, path) = self.locate(side.name);
        match os::facts_at(directory, &path).map(|facts| self.check_owner(side, facts)) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => Presence::Absent,
            Ok(Err(why)) => Presence::Untrusted(why),
            _ => Presence::Present,
        }
    }

    fn check_side(&self, side: &Side, facts: Facts) -> io::Result<()> {
        check_kind(facts, Target::OtherFile)?;
        if facts.links > 1 {
            return Err(io::Error::other("it has several hard links: delete it"));
        }
        self.check_owner(side, facts)
    }

    fn check_owner(&self, side: &Side, facts: Facts) -> io::Result<()> {
        if self.trusts(side, facts.owner) {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "it belongs to neither root nor the lock file's owner, but to uid {}: \
             delete it, or {USE_A_DIRECTORY}",
            facts.owner
        )))
    }

    /// Where anyone can create a file, anyone could pause a job or use up its period. Without the
    /// sticky bit anyone can replace the lock file too, so its owner proves nothing.
    fn trusts(&self, side: &Side, user: u32) -> bool {
        let owner = || self.lock_file_of(side).map_or(geteuid().as_raw(), |lock| lock.owner);
        !self.facts.mode.contains(Mode::WOTH | Mode::SVTX) || user == 0 || user == owner()
    }

    /// One that the job's own runs could not write, or would not trust, would only be in their way.
    fn create_side(&self, side: &Side) -> io::Result<LockFile> {
        if !self.trusts(side, geteuid().as_raw()) {
            return Err(io::Error::other(format!(
                "only root and the lock file's owner may create it here: {USE_A_DIRECTORY}"
            )));
        }
        let mut model = self.new_lock_file();
        if let (Some(name), Some(lock)) = (side.lock_file, self.lock_file_of(side)) {
            let (directory, path) = self.locate(name);
            match fs::accessat(directory, &*path, Access::WRITE_OK, AtFlags::EACCESS) {
                Ok(()) => model = Facts { mode: lock.mode & Mode::from_raw_mode(0o666), ..lock },
                Err(_) if self.may_replace_files() => {}
                Err(refusal) => return Err(refusal.into()),
            }
        }
        if side.is_private {
            let writers = model.mode.bits() & 0o220;
            model.mode = Mode::from_raw_mode(writers | writers << 1);
        }
        self.create_file(side.name, model)
    }

    fn lock_file_of(&self, side: &Side) -> Option<Facts> {
        let (directory, path) = self.locate(side.lock_file?);
        os::facts_at(directory, &path)
            .ok()
            .filter(|lock| check_kind(*lock, Target::LockFile).is_ok())
    }
}

//! What this host has told of a store that it cannot use. That cannot be noted in the store, so it
//! is a small file in the temporary directory.

use std::fs::{File, OpenOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use joblock::Timestamp;
use joblock::host::{format_time, host_name};

const QUIET_TIME: Duration = Duration::from_hours(1);
const ONGOING: &str = "ongoing";
const OVER: &str = "over";

/// It keeps other processes from telling the same, for as long as it exists.
#[derive(Default)]
pub struct Outage {
    /// Without one, every outage is told: too many messages are better than none.
    file: Option<File>,
    last_told: Option<Timestamp>,
    is_ongoing: bool,
}

impl Outage {
    /// `subject` says which store it is, and who is told.
    pub fn of(subject: &[&str]) -> Self {
        Self::read(subject, true)
    }

    /// The outage, if it has been told and its end has not.
    pub fn ongoing(subject: &[&str]) -> Option<Self> {
        Some(Self::read(subject, false)).filter(|outage| outage.is_ongoing)
    }

    pub fn is_due(&self) -> bool {
        let age = |told| Timestamp::now().duration_since(told).unsigned_abs();
        self.last_told.is_none_or(|told| age(told) >= QUIET_TIME)
    }

    pub fn note_told(&mut self) {
        self.write(Timestamp::now(), ONGOING);
    }

    /// The time stays, so that a store which comes and goes is told of no more often.
    pub fn note_over(&mut self) {
        self.write(self.last_told.unwrap_or_default(), OVER);
    }

    fn read(subject: &[&str], may_create: bool) -> Self {
        let Some(mut file) = open(subject, may_create) else { return Self::default() };
        let mut text = String::new();
        let _ = file.lock().and_then(|()| file.read_to_string(&mut text));
        let (time, state) = text.trim().split_once(' ').unwrap_or_default();
        Self { file: Some(file), last_told: time.parse().ok(), is_ongoing: state == ONGOING }
    }

    fn write(&mut self, told: Timestamp, state: &str) {
        if let Some(file) = &mut self.file {
            let _ = file.rewind().and_then(|()| writeln!(file, "{} {state:7}", format_time(told)));
        }
    }
}

fn path_of(subject: &[&str], user: u32) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    (subject, host_name()).hash(&mut hasher);
    std::env::temp_dir().join(format!("joblock-outage-{user}-{:016x}", hasher.finish()))
}

/// Anyone can create a file there. Theirs must neither silence us nor lead to a file of ours.
#[cfg(unix)]
fn open(subject: &[&str], may_create: bool) -> Option<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

    let user = rustix::process::geteuid().as_raw();
    let mut how = OpenOptions::new();
    how.read(true).write(true).create(may_create).mode(0o600);
    let file = how.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path_of(subject, user));
    let is_ours = |it: std::fs::Metadata| it.is_file() && it.uid() == user && it.nlink() == 1;
    file.ok().filter(|file| file.metadata().is_ok_and(is_ours))
}

/// Each user has a temporary directory of their own.
#[cfg(windows)]
fn open(subject: &[&str], may_create: bool) -> Option<File> {
    OpenOptions::new().read(true).write(true).create(may_create).open(path_of(subject, 0)).ok()
}

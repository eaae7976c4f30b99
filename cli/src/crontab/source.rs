//! Where a crontab comes from, and which cron will read it.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use crate::args::CrontabSource;

const LARGEST: usize = 1_000_000;

pub struct Source {
    /// What messages call it.
    pub label: String,
    /// Its full path, if cron reads this very file.
    pub installed_at: Option<PathBuf>,
    /// Whether its lines have a user column.
    pub is_system: bool,
    /// busybox's cron gives `%` no meaning, and passes on hardly any variable.
    pub is_for_busybox: bool,
}

pub fn read(wanted: &CrontabSource) -> Result<(Source, Vec<u8>), String> {
    let (label, bytes) = match wanted.file.as_deref() {
        None => ("crontab".into(), installed()),
        Some(file) if file == "-" => ("-".into(), read_limited(io::stdin())),
        Some(file) => (file.display().to_string(), File::open(file).and_then(read_limited)),
    };
    let bytes = bytes.map_err(|cause| format!("cannot read {label}: {cause}"))?;
    if bytes.contains(&0) {
        return Err(format!("{label} is UTF-16, or is not text: save it as UTF-8"));
    }

    let path = wanted.file.as_deref().and_then(|file| path::absolute(file).ok());
    let installed_at = path.filter(|it| it == "/etc/crontab" || it.starts_with("/etc/cron.d"));
    let is_system = wanted.system || installed_at.is_some();
    let crontab = find_program("crontab", &env::var_os("PATH").unwrap_or_default());
    let is_for_busybox = !is_system && crontab.is_some_and(|it| is_really(&it, "busybox"));
    Ok((Source { label, installed_at, is_system, is_for_busybox }, bytes))
}

fn read_limited(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(LARGEST as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > LARGEST {
        return Err(io::Error::other("it is over 1 MB, which is the limit for a crontab"));
    }
    Ok(bytes)
}

fn installed() -> io::Result<Vec<u8>> {
    let mut command = Command::new("crontab");
    command.arg("-l").env("LC_ALL", "C");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let not_started = |cause| io::Error::other(format!("crontab -l: {cause}; give a FILE"));
    let mut child = command.spawn().map_err(not_started)?;
    let listed = child.stdout.take().map_or(Ok(Vec::new()), read_limited);
    let ended = child.wait_with_output()?;
    let (listed, complaint) = (listed?, String::from_utf8_lossy(&ended.stderr));
    // Any other failure must not pass for an empty crontab, which would then be installed.
    let has_none = complaint.contains("no crontab for")
        || (complaint.contains("can't open") && complaint.contains("No such file"));
    if ended.status.success() || has_none {
        return Ok(listed);
    }
    Err(io::Error::other(format!("crontab -l failed: {}", complaint.trim())))
}

/// Where a shell with this `PATH` finds the program.
pub fn find_program(name: &str, path: &OsStr) -> Option<PathBuf> {
    let directories = env::split_paths(path).filter(|directory| directory.is_absolute());
    directories.map(|directory| directory.join(name)).find(|file| is_program(file))
}

pub fn is_program(file: &Path) -> bool {
    file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// Whether `file` is the program of this name, or a link to it.
pub fn is_really(file: &Path, name: &str) -> bool {
    file.canonicalize().is_ok_and(|file| file.ends_with(name))
}

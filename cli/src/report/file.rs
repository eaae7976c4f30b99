//! Writing a file that others may be reading.

use std::io::{self, BufWriter, Write};
use std::path::Path;

/// Writes beside the file, under a name that collectors ignore, and renames over it.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), String> {
    try_to_replace(path, write).map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}

fn try_to_replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let directory = std::path::absolute(path)?.with_file_name("");
    let file = tempfile::Builder::new().prefix(".joblock-").tempfile_in(directory)?;
    // A collector or a web server runs as a user of its own.
    #[cfg(unix)]
    file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    let mut out = BufWriter::new(file);
    write(&mut out)?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?.persist(path)?;
    Ok(())
}

//! The file that names a host's store, for the programs that never see `JOBLOCK_STORE`.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::Path;

use crate::{Error, Result};

/// The store that `file` names, or `None` if there is no such file. Any other trouble is an error:
/// to go on to the default would split each lock in two.
pub fn read(file: &Path) -> Result<Option<String>> {
    let text = match std::fs::read_to_string(file) {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) && !file.is_symlink() => {
            return Ok(None);
        }
        text => text.map_err(|cause| Error::io("read", file.display(), &cause))?,
    };
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let is_url = |line: &str| line.split_once("://").is_some_and(|(start, _)| !start.contains('='));
    match lines[..] {
        [line] if line.contains(" #") || line.contains("\t#") => Err(Error::invalid(format_args!(
            "{} must have its comment on a line of its own",
            file.display()
        ))),
        [line] if line.starts_with('/') || is_url(line) => Ok(Some(line.to_owned())),
        _ => Err(Error::invalid(format_args!(
            "{} must hold one line, with nothing but an absolute directory or a database URL",
            file.display()
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text(text: &str) -> Result<Option<String>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path())
    }

    #[test]
    fn the_line_is_read_however_it_was_saved() {
        for text in ["/srv/locks", "\u{feff}/srv/locks\r\n", "# Ours.\n\n /srv/locks \n\n"] {
            assert_eq!(read_text(text).unwrap().unwrap(), "/srv/locks", "{text:?}");
        }
    }

    #[test]
    fn anything_else_is_an_error() {
        for text in ["", "locks", "/a\n/b", "JOBLOCK_STORE=mysql://me:s3cret@db/x", "\"/a\""] {
            let error = read_text(text).unwrap_err().to_string();
            assert!(error.contains("one line") && !error.contains("s3cret"), "{error}");
        }
        assert!(read_text("/srv/locks # Ours.").unwrap_err().to_string().contains("comment"));
    }
}

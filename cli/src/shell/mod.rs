//! Shell lines: reading one, and choosing the shell that runs it.

#[cfg(unix)]
pub mod syntax;
#[cfg(unix)]
mod unix;

#[cfg(unix)]
pub use self::unix::command_for;

/// With /s, cmd takes away the outer quotation marks and leaves the line as it was written.
#[cfg(windows)]
pub fn command_for(line: &std::ffi::OsStr) -> Vec<std::ffi::OsString> {
    let mut quoted = std::ffi::OsString::from("\"");
    quoted.extend([line, "\"".as_ref()]);
    vec!["cmd.exe".into(), "/d".into(), "/s".into(), "/c".into(), quoted]
}

//! The shell for `joblock run -c`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Stdio};

use super::syntax;

/// A crontab's `PATH` need not have it.
const BASH: &str = "/bin/bash";
/// No start-up files, no brace expansion, and an `echo` that reads `\n` as a plain `sh` does.
const LIKE_SH: [&str; 5] = ["--norc", "-p", "+B", "-O", "xpg_echo"];

/// The program and the arguments that run `line`.
pub fn command_for(line: &OsStr) -> Vec<OsString> {
    let mut words = vec![users_shell()];
    if has_pipe(&line.to_string_lossy()) {
        // Otherwise `dump | gzip` would succeed with no dump.
        if !has_pipefail(&words[0]) {
            words[0] = if Path::new(BASH).exists() { BASH.into() } else { "bash".into() };
            words.extend(LIKE_SH.map(OsString::from));
        }
        words.extend(["-o".into(), "pipefail".into()]);
    }
    words.extend(["-c".into(), line.into()]);
    words
}

/// systemd and sudo give a service account its login shell, which is there to refuse every line.
fn users_shell() -> OsString {
    let refuses = |shell: &Path| shell.ends_with("nologin") || shell.ends_with("false");
    let shell = env::var_os("SHELL").filter(|it| !it.is_empty() && !refuses(it.as_ref()));
    shell.unwrap_or("/bin/sh".into())
}

fn has_pipe(line: &str) -> bool {
    match syntax::tokens(line) {
        Ok(tokens) => tokens.iter().any(syntax::Token::is_pipe),
        // A here-document may have a lone quotation mark.
        Err(_) => line.contains('|'),
    }
}

fn has_pipefail(shell: &OsStr) -> bool {
    let mut trial = Command::new(shell);
    trial.args(["-o", "pipefail", "-c", ":"]).env_remove("BASH_ENV");
    trial.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    trial.status().is_ok_and(|status| status.success())
}

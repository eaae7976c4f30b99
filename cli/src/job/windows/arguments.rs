//! Handing the job its arguments as they were written.
//!
//! A Windows program is given one string, and splits it as it likes: `cmd /c`, `find` and `msiexec`
//! all care where the quotation marks stand. Splitting ours and quoting it again would move them,
//! so the job gets the rest of our own command line.

use std::ffi::{OsStr, OsString};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::process::CommandExt;
use std::process::Command;

use windows_sys::Win32::System::Environment::GetCommandLineW;

/// The command for `words`, which are the last of our own arguments, or else a shell and its line.
pub fn command(words: &[OsString]) -> Command {
    let (program, arguments) = (&words[0], &words[1..]);
    let mut command = Command::new(program);
    // Unless it is given a PATH, `std` looks beside joblock.exe first, where a Python may be.
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    if !std::env::args_os().collect::<Vec<_>>().ends_with(words) {
        command.raw_arg(arguments.join(OsStr::new(" ")));
        return command;
    }
    // Our caller quoted for a program, not for a shell: `std` keeps `a&b` from being two commands.
    if arguments.is_empty() || is_batch_file(program) {
        command.args(arguments);
    } else {
        let ours = std::env::args_os().len() - arguments.len();
        command.raw_arg(OsString::from_wide(after_words(command_line(), ours)));
    }
    command
}

fn is_batch_file(program: &OsStr) -> bool {
    let name = program.to_string_lossy().to_ascii_lowercase();
    [".bat", ".cmd"].iter().any(|suffix| name.trim_end_matches(['.', ' ']).ends_with(suffix))
}

fn command_line() -> &'static [u16] {
    // SAFETY: the string ends in NUL, and lives as long as the process.
    unsafe {
        let line = GetCommandLineW();
        std::slice::from_raw_parts(line, (0..).take_while(|&at| *line.add(at) != 0).count())
    }
}

/// What follows the first `count` words, which are split as `std::env::args_os` splits them.
fn after_words(line: &[u16], count: usize) -> &[u16] {
    let (mut words, mut in_word, mut quoted, mut escaped) = (1, true, false, false);
    for (at, &unit) in line.iter().enumerate() {
        let letter = char::from_u32(unit.into());
        let is_gap = !quoted && matches!(letter, Some(' ' | '\t'));
        if !is_gap && !in_word {
            if words == count {
                return &line[at..];
            }
            words += 1;
        }
        in_word = !is_gap;
        quoted ^= letter == Some('"') && !escaped;
        // In the program's own name a backslash escapes nothing.
        escaped = letter == Some('\\') && !escaped && words > 1;
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_of_a_line_is_found() {
        for (line, count, rest) in [
            (r#"joblock run  j -- find "x"  y "#, 5, r#""x"  y "#),
            (r#"C:\"Program Files"\joblock a"#, 1, "a"),
            ("joblock \"\"\t\"a b\" c", 3, "c"),
            (r#"joblock "a\" b" c"#, 2, "c"),
            (r#"joblock "a\\" b" c"#, 2, r#"b" c"#),
            (r#"joblock "a"" b" c"#, 2, "c"),
            ("joblock a ", 2, ""),
        ] {
            let wide: Vec<u16> = line.encode_utf16().collect();
            assert_eq!(String::from_utf16_lossy(after_words(&wide, count)), rest, "{line}");
        }
    }
}

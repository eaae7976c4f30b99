//! Choosing the line of a failed job's output that says why it failed.
//!
//! That is the last line, unless it is part of a stack trace or a summary.

use joblock::host;
use regex_lite::Regex;

/// The most of a line that goes into a run's `error`, in bytes.
const LONGEST_LINE: usize = 500;
/// How many lines of progress or tidying up may stand between the cause and the end.
const MOST_OTHER_LINES: usize = 3;

/// Lines that follow the cause, and say less than it does.
const TRAILERS: &[&str] = &[
    // Stack frames, and the details of the line above.
    r"^\s",
    r"^[\]})]+$",
    r"^(Stack trace:|#\d+ |PHP +\d+\. |PHP Stack trace:|stack backtrace:)",
    r"^(goroutine \d+ |created by |[\w./-]+\.[\w.(*)]+\(.*\)$|\[signal )",
    r"^(DETAIL|HINT|CONTEXT|LINE \d+):|^(\S+: )?(hint|detail|note): ",
    r"^\[(SQL|parameters): |^\(Background on this error",
    // Summaries.
    r"^rsync error: |^rsync: .*(Broken pipe|connection unexpectedly closed)",
    r"^tar: (Exiting with|Error is not recoverable|Child returned status)",
    r"^g?make(\[\d+\])?: (\*\*\* \[.*\] Error|Leaving directory)",
    r"^fatal: Could not read from remote|^Please make sure you have|^and the repository exists",
    r"^(Node\.js v\d|exit status \d+$|npm (ERR!|error) A complete log)",
    r"(?i)^[\w -]{0,30}\b(failed|aborted|aborting|exiting)[.!]*$",
    // Usage.
    r"(?i)^(usage: |try ['`].*--help)|^[\w:-]+ \[--?\w|^\w+:[\w:-]+( <\w+>)*$",
];

/// Lines whose message is on the next line: Rust's, Symfony's and Laravel's.
const HEADINGS: &[&str] =
    &[r" panicked at \S+:$", r"^In \S+ line \d+:$", r"^ +[\w\\]*(Exception|Error)$"];

/// PHP prints this on standard output unless it is told otherwise.
const FATAL_ERROR: &str = r"^(PHP )?(Fatal|Parse) error: ";
/// Python draws a margin round the members of an exception group.
const MEMBER_OF_A_GROUP: &str = r"^ +\| [\w.]+(Error|Exception)\b";

/// What a line that names a cause has in it.
const SIGNS: &[&str] = &[
    r"\w(Error|Exception)\b",
    r"(?i)\b(error|exception|fatal|panic|failed|cannot|can't|could not|unable to|not found)\b",
    r"(?i)no space left|no such file|denied|refused|timed out|quota exceeded|read-only file",
];
const WARNING: &str = r"(?i)\b(warning|deprecated|notice)\b";

/// The cause, from standard error and from `both` streams as they came. A fatal error that ends the
/// output counts over whatever standard error said before it.
pub fn find(errors: &[u8], both: &[u8], is_one_stream: bool) -> Option<String> {
    let fatal = in_output(both);
    if fatal.is_some() && fatal == in_errors(both, true) {
        return fatal;
    }
    in_errors(errors, is_one_stream).or(fatal)
}

/// The cause in what was printed on standard error. If that `is_mixed` with standard output, its
/// last line may be mere progress.
fn in_errors(errors: &[u8], is_mixed: bool) -> Option<String> {
    let (trailer, heading, member) = (any(TRAILERS), any(HEADINGS), any(&[MEMBER_OF_A_GROUP]));
    let (sign, warning) = (any(SIGNS), any(&[WARNING]));
    let lines = lines(errors);
    let mut others = Vec::new();
    for (index, line) in lines.iter().enumerate().rev() {
        let has_heading = lines[..index].last().is_some_and(|above| heading.is_match(above));
        if has_heading || member.is_match(line) {
            return Some(tidy(line));
        }
        if trailer.is_match(line) {
            continue;
        }
        let is_the_last_word = !is_mixed && index + 1 == lines.len();
        if is_the_last_word || (sign.is_match(line) && !warning.is_match(line)) {
            return Some(tidy(line));
        }
        others.push(line);
        if others.len() > MOST_OTHER_LINES {
            break;
        }
    }
    others.first().copied().or(lines.last()).map(|line| tidy(line))
}

/// Standard output is somebody's data, so only an unmistakable line is taken from it.
fn in_output(output: &[u8]) -> Option<String> {
    let fatal = any(&[FATAL_ERROR]);
    lines(output).iter().rfind(|line| fatal.is_match(line)).map(|line| tidy(line))
}

fn any(patterns: &[&str]) -> Regex {
    Regex::new(&format!("(?:{})", patterns.join(")|(?:"))).expect("the patterns are constants")
}

/// What a terminal would show, but for blank lines. A progress bar's carriage return ends a line too.
fn lines(bytes: &[u8]) -> Vec<String> {
    let text = anstream::adapter::strip_str(&String::from_utf8_lossy(bytes)).to_string();
    let lines = text.split(['\n', '\r']).map(str::trim_end);
    lines.filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

/// A long line keeps both ends: an exception's class leads, and a system's error comes last.
fn tidy(line: &str) -> String {
    // Masked first: the cut could part a password from what shows it to be one.
    let line = host::mask_passwords(line.trim_start_matches([' ', '\t', '|']));
    if line.len() <= LONGEST_LINE {
        return line;
    }
    let head = &line[..line.floor_char_boundary(LONGEST_LINE / 2)];
    let tail = &line[line.ceil_char_boundary(line.len() - LONGEST_LINE / 2)..];
    format!("{head}…{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples are set apart by `---`. In each, the line to choose starts with `>`.
    const SAMPLES: &str = include_str!("cause-samples.txt");

    #[test]
    fn the_line_is_the_one_that_a_person_would_choose() {
        for sample in SAMPLES.split("\n---\n") {
            let chosen = sample.lines().find_map(|line| line.strip_prefix('>')).unwrap();
            let printed = format!("starting\n{sample}").replacen("\n>", "\n", 1);
            for is_mixed in [false, true] {
                assert_eq!(in_errors(printed.as_bytes(), is_mixed), Some(tidy(chosen)));
            }
        }
    }

    #[test]
    fn only_standard_output_may_go_on_after_the_cause() {
        let printed = b"cp: cannot stat 'a'\nthe dump is empty\n";
        assert_eq!(in_errors(printed, false).unwrap(), "the dump is empty");
        assert_eq!(in_errors(printed, true).unwrap(), "cp: cannot stat 'a'");
        assert_eq!(in_errors(b"cannot stat\n1\n2\n3\n4\n", true).unwrap(), "4");
    }

    #[test]
    fn standard_output_gives_only_a_fatal_error() {
        assert_eq!(in_output(b"1,error,cannot\n"), None);
        assert_eq!(in_output(b"1\nFatal error: no\n#0 {main}").unwrap(), "Fatal error: no");
    }

    #[test]
    fn a_fatal_error_on_standard_output_counts_unless_another_error_follows() {
        let fatal = "Fatal error: no\nStack trace:\n#0 {main}\n";
        let cause = |errors: &str, both: String| find(errors.as_bytes(), both.as_bytes(), false);
        assert_eq!(cause("starting\n", format!("starting\n{fatal}")).unwrap(), "Fatal error: no");
        assert_eq!(cause("cannot stat\n", format!("{fatal}cannot stat\n")).unwrap(), "cannot stat");
    }

    #[test]
    fn the_line_is_what_a_terminal_would_show() {
        for text in ["a\nfull", "a\r\nfull\r\n\r\n", "9%\rfull\n \n", "\x1b[31mfull\n\x1b[0m"] {
            assert_eq!(in_errors(text.as_bytes(), false).unwrap(), "full", "{text:?}");
        }
        assert_eq!(in_errors(b"caf\xe9", false).unwrap(), "caf\u{fffd}");
        assert_eq!(in_errors(b"\n\n", false), None);
    }

    #[test]
    fn a_long_line_keeps_its_ends_and_no_password() {
        let filler = "я".repeat(120);
        let line = tidy(&format!("<{filler}{filler} mysql://me:s3cret@db/{filler}>"));
        assert!(line.starts_with('<') && line.contains('…') && line.ends_with('>'), "{line}");
        assert!(!line.contains("ret"), "{line}");
    }
}

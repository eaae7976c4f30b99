//! Prints `stubs/joblock.stub.php` with its options brought up to date from the table.
//!
//! The stub is written by hand, except that in a function with one of the [`MARKS`] the parameters
//! after the mark and their `@param` tags are replaced.

#[path = "../src/spelling.rs"]
mod spelling;

use joblock::host::{OPTIONS, OptionKind, OptionSpec};

use self::spelling::Declared;

type Filter = fn(&OptionSpec) -> bool;

const MARKS: [(&str, Filter); 4] = [
    ("// The options of a run:", |_| true),
    ("// The options of a declaration:", OptionSpec::is_for_declaring),
    ("// The options of a status:", OptionSpec::is_for_status),
    ("// Where the lock is:", OptionSpec::is_place),
];

fn main() -> std::io::Result<()> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/stubs/joblock.stub.php");
    // A function and its comment have no empty line in them.
    for paragraph in std::fs::read_to_string(path)?.split_inclusive("\n\n") {
        match MARKS.iter().find(|(mark, _)| paragraph.contains(mark)) {
            Some((mark, takes)) => print_function(paragraph, mark, *takes),
            None => print!("{paragraph}"),
        }
    }
    Ok(())
}

fn print_function(source: &str, mark: &str, takes: Filter) {
    let options: Vec<_> = OPTIONS.iter().filter(|option| takes(option)).collect();
    let mut has_tags = false;
    let mut lines = source.lines().peekable();
    while let Some(line) = lines.next() {
        let text = line.trim_start();
        let indent = &line[..line.len() - text.len()];
        if is_tag_of_an_option(text) {
            while lines.next_if(|next| next.trim_start().starts_with("*  ")).is_some() {}
            continue;
        }
        let follows_tags = ["* @return", "* @throws", "*/"].iter().any(|it| text.starts_with(it));
        if follows_tags && !has_tags {
            options.iter().for_each(|option| print_tag(indent, option));
            has_tags = true;
        }
        println!("{line}");
        if text == mark {
            options.iter().for_each(|option| print_parameter(indent, option));
            while lines.next_if(|next| !next.trim_start().starts_with(')')).is_some() {}
        }
    }
}

fn is_tag_of_an_option(text: &str) -> bool {
    let variable = text.split(' ').find_map(|word| word.strip_prefix('$'));
    let is_option = |name| OPTIONS.iter().any(|option| spelling::name(option) == name);
    text.starts_with("* @param") && variable.is_some_and(is_option)
}

fn print_tag(indent: &str, option: &OptionSpec) {
    let accepted = match option.kind {
        OptionKind::Path | OptionKind::Zone => "string",
        OptionKind::Schedule => "string|list<string>",
        OptionKind::Key => "int|string",
        OptionKind::Duration | OptionKind::Period => "float|string|\\DateInterval",
        OptionKind::Flag => "bool",
        OptionKind::Count => "int",
        OptionKind::Time => "float|string|\\DateTimeInterface",
    };
    let or_null = if option.default.is_none() { "|null" } else { "" };
    println!("{indent}* @param {accepted}{or_null} ${}", spelling::name(option));
    for line in option.help {
        println!("{indent}*     {}", line.replace("infinity", "INF"));
    }
}

fn print_parameter(indent: &str, option: &OptionSpec) {
    let nullable = if option.default.is_none() { "?" } else { "" };
    let declared = match spelling::declared_type(option) {
        Declared::String => format!("{nullable}string"),
        Declared::Bool => format!("{nullable}bool"),
        Declared::Int => format!("{nullable}int"),
        Declared::Mixed => "mixed".into(),
    };
    println!("{indent}{declared} ${} = {},", spelling::name(option), spelling::default(option));
}

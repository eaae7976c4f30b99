//! Prints `python/joblock/_option_types.py`: the table of options, as `TypedDict`s.

use joblock::host::{OPTIONS, OptionKind, OptionSpec};

const START: &str = r#""""The options' types. Generated from the table of options by `make generate`: do not edit."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TypedDict
from zoneinfo import ZoneInfo
"#;

fn main() {
    print!("{START}");
    let (for_status, others): (Vec<_>, Vec<_>) = OPTIONS.iter().partition(|it| it.is_for_status());
    let (for_declaring, for_runs): (Vec<_>, _) =
        others.iter().partition(|it| it.is_for_declaring());
    print_class("LookOptions(TypedDict", "The options of a call that takes no lock.", &for_status);
    print_class("DeclareOptions(LookOptions", "The options of `declare`.", &for_declaring);
    print_class("Options(DeclareOptions", "The options of every way to take a lock.", &for_runs);
}

fn print_class(name_and_base: &str, summary: &str, options: &[&OptionSpec]) {
    println!("\n\nclass {name_and_base}, total=False):");
    println!("    \"\"\"{summary} None means the default.\"\"\"\n");
    for option in options {
        println!("    {}: {} | None", option.name, python_type(option.kind));
        println!("    \"\"\"{}\"\"\"", help(option).join("\n    "));
    }
}

fn python_type(kind: OptionKind) -> &'static str {
    match kind {
        OptionKind::Path => "str | os.PathLike[str]",
        OptionKind::Key => "str | int",
        OptionKind::Duration | OptionKind::Period => "float | timedelta | str",
        OptionKind::Schedule => "str | Sequence[str]",
        OptionKind::Zone => "str | ZoneInfo",
        OptionKind::Flag => "bool",
        OptionKind::Count => "int",
        OptionKind::Time => "datetime | float | str",
    }
}

fn help(option: &OptionSpec) -> Vec<String> {
    let mut lines: Vec<_> =
        option.help.iter().map(|it| it.replace("infinity", "math.inf")).collect();
    if let Some(default) = option.default {
        let default = default.replace("true", "True").replace("false", "False");
        lines.push(format!("The default is {default}."));
    }
    lines
}

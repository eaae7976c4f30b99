//! Prints `lib/option-types.ts`: the table of options, as interfaces.

use joblock::host::{OPTIONS, OptionKind, OptionSpec};

const START: &str = "\
// The options' types. Generated from the table of options by `make generate`: do not edit.

/** Seconds, not milliseconds, or text such as `'5m'`. */
export type Duration = number | string;";

fn main() {
    println!("{START}");
    print_interface("PlaceOptions", "Where the lock is.", OptionSpec::is_place);
    print_interface("LookOptions extends PlaceOptions", "The options of a status.", |it| {
        it.is_for_status() && !it.is_place()
    });
    print_interface("DeclareOptions extends LookOptions", "The options of `declare`.", |it| {
        it.is_for_declaring() && !it.is_for_status()
    });
    print_interface("RunOptions extends DeclareOptions", "The options of a run.", |it| {
        !it.is_for_declaring()
    });
}

fn print_interface(name_and_base: &str, summary: &str, has: fn(&OptionSpec) -> bool) {
    println!("\n/** {summary} */\nexport interface {name_and_base} {{");
    for option in OPTIONS.iter().filter(|option| has(option)) {
        println!("  /**");
        for line in option.help {
            println!("   * {}", line.replace("infinity", "`Infinity`"));
        }
        if let Some(default) = option.default {
            println!("   * @default {default}");
        }
        println!("   */\n  {}?: {} | undefined;", option.camel_case(), type_of(option.kind));
    }
    println!("}}");
}

fn type_of(kind: OptionKind) -> &'static str {
    match kind {
        OptionKind::Path | OptionKind::Zone => "string",
        OptionKind::Key => "string | number | bigint",
        OptionKind::Duration | OptionKind::Period => "Duration",
        OptionKind::Schedule => "string | readonly string[]",
        OptionKind::Flag => "boolean",
        OptionKind::Count => "number",
        OptionKind::Time => "Date | number | string",
    }
}

//! Prints `src/setters.rs`: a C function for each row of the table of options.

use joblock::host::{OPTIONS, OptionKind, OptionSpec};

const START: &str = "\
//! The options' setters. Generated from the table of options by `make generate`: do not edit.

use std::ffi::c_char;

use joblock::host::Value;

use crate::border::joblock_result;
use crate::options::{joblock_options, set, set_text};
";

fn main() {
    print!("{START}");
    for option in OPTIONS {
        let name = option.name;
        let setter =
            |parameter: &str, call: &str, note| print_setter(option, parameter, call, note);
        let set = |value: &str| format!("set(options, {name:?}, Ok(Value::{value}))");
        match option.kind {
            OptionKind::Path | OptionKind::Key | OptionKind::Schedule | OptionKind::Zone => {
                let call = format!("set_text(options, {name:?}, {name})");
                setter(&format!("{name}: *const c_char"), &call, None);
            }
            OptionKind::Flag => {
                setter(&format!("{name}: bool"), &set(&format!("Flag({name})")), None)
            }
            OptionKind::Count => {
                setter(&format!("{name}: u32"), &set(&format!("Integer({name}.into())")), None);
            }
            OptionKind::Duration => setter("seconds: f64", &set("Seconds(seconds)"), None),
            OptionKind::Time => setter("unix_seconds: f64", &set("Seconds(unix_seconds)"), None),
            OptionKind::Period => {
                let note = format!("For a cron expression, use `joblock_options_set_{name}_text`.");
                setter("seconds: f64", &set("Seconds(seconds)"), Some(note));
                print_period_text_setter(name);
            }
        }
    }
}

fn print_setter(option: &OptionSpec, parameter: &str, call: &str, note: Option<String>) {
    let mut help: Vec<_> =
        option.help.iter().map(|line| line.replace("infinity", "INFINITY")).collect();
    help.extend(option.default.map(|default| format!("The default is {default}.")));
    help.extend(note);
    print_function(&help, option.name, parameter, call);
}

fn print_period_text_setter(name: &str) {
    let help = [
        format!("Like `joblock_options_set_{name}`, with a duration such as \"15m\" or a cron"),
        "expression such as \"30 2 * * MON\" or \"@weekly\".".into(),
    ];
    let call = format!("set_text(options, {name:?}, period)");
    print_function(&help, &format!("{name}_text"), "period: *const c_char", &call);
}

fn print_function(help: &[String], suffix: &str, parameter: &str, call: &str) {
    let help = help.join("\n/// ");
    println!(
        r#"
/// {help}
#[unsafe(no_mangle)]
pub unsafe extern "C" fn joblock_options_set_{suffix}(
    options: *mut joblock_options,
    {parameter},
) -> joblock_result {{
    unsafe {{ {call} }}
}}"#
    );
}

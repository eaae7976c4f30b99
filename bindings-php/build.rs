//! Link options for the extension, and the refusal of a PHP that no test has seen.

use std::env;
use std::process::Command;

/// `PHP_VERSION_ID` of the first version after those that `make test-install` tries. config.m4 and
/// composer.json say it too.
const FIRST_UNTESTED: u32 = 80600;

fn main() {
    println!("cargo::rerun-if-env-changed=PHP");
    println!("cargo::rerun-if-env-changed=PATH");
    if constant("PHP_VERSION_ID").is_some_and(|version| version >= FIRST_UNTESTED) {
        // A change in the engine's internals would not fail to compile, but make a failed run complete.
        println!(
            "cargo::error=this joblock supports PHP 8.1 to 8.5: get a newer joblock, \
             choose another PHP with PHP and PHP_CONFIG, or use the joblock command"
        );
    }
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-undefined,dynamic_lookup");
    } else {
        // PHP unloads its extensions before `exit()` runs the core's exit handler.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}

/// Asks the same PHP as ext-php-rs does, which is the one to complain if there is none.
fn constant(name: &str) -> Option<u32> {
    let php = env::var_os("PHP").unwrap_or_else(|| "php".into());
    let answer = Command::new(php).args(["-n", "-r", &format!("echo {name};")]).output().ok()?;
    String::from_utf8(answer.stdout).ok()?.parse().ok()
}

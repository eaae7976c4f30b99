//! Link options for the extension, and the refusal of thread-safe PHP.

use std::env;
use std::process::Command;

fn main() {
    if php_is_thread_safe() {
        // Requests share a process there, and no test shows that one cannot end another's run.
        println!(
            "cargo::error=joblock does not support thread-safe (ZTS) PHP: \
             choose another with PHP and PHP_CONFIG, or use the joblock command"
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
fn php_is_thread_safe() -> bool {
    println!("cargo::rerun-if-env-changed=PHP");
    println!("cargo::rerun-if-env-changed=PATH");
    let php = env::var_os("PHP").unwrap_or_else(|| "php".into());
    let answer = Command::new(php).args(["-n", "-r", "echo PHP_ZTS;"]).output();
    answer.is_ok_and(|answer| answer.stdout == b"1")
}

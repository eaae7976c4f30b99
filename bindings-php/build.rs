//! Link options for the extension.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-undefined,dynamic_lookup");
    } else {
        // PHP unloads its extensions before `exit()` runs the core's exit handler.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}

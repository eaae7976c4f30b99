//! Link options for the shared library.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux" || os == "freebsd") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libjoblock.so.0");
        // The exit handler cannot be unregistered, so its code must outlive `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("windows-gnu")) {
        println!("cargo::rustc-cdylib-link-arg={}/joblock.def", env!("CARGO_MANIFEST_DIR"));
    }
}

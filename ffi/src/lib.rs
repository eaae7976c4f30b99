//! The C ABI. Its doc comments become `include/joblock.h`, whose opening comment (in
//! `cbindgen.toml`) states the rules for pointers. Every `unsafe` here rests on those rules.

#![allow(non_camel_case_types, clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

mod border;
mod declare;
mod forget;
mod handle;
mod history;
mod lock;
mod options;
mod output;
mod pause;
#[rustfmt::skip]
mod setters;
mod status;
mod version;

//! How PHP spells an option. The extension and the generator of its stub both use this.

use joblock::host::{OptionKind, OptionSpec};

/// The types that an option's parameter can have. ext-php-rs cannot declare a union.
#[derive(Clone, Copy)]
pub enum Declared {
    String,
    Bool,
    Int,
    Mixed,
}

pub fn name(option: &OptionSpec) -> String {
    option.camel_case()
}

pub fn declared_type(option: &OptionSpec) -> Declared {
    match option.kind {
        OptionKind::Path | OptionKind::Zone => Declared::String,
        OptionKind::Flag => Declared::Bool,
        OptionKind::Count => Declared::Int,
        OptionKind::Key
        | OptionKind::Duration
        | OptionKind::Period
        | OptionKind::Time
        | OptionKind::Schedule => Declared::Mixed,
    }
}

/// The default, as PHP source.
pub fn default(option: &OptionSpec) -> &'static str {
    option.default.unwrap_or("null")
}

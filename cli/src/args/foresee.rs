//! The arguments of `joblock foresee`.

use clap::Args;
use joblock::host::OptionSpec;

use super::{Choice, Flags};

#[derive(Args)]
pub struct Foresee {
    /// The job's name
    pub name: String,
    #[command(flatten)]
    pub flags: Flags<Every>,
}

pub struct Every;

impl Choice for Every {
    fn has(_: &OptionSpec) -> bool {
        true
    }
}

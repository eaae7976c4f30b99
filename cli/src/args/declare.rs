//! The arguments of `joblock declare`.

use clap::Args;
use joblock::host::OptionSpec;

use super::{Choice, Flags};

pub const ABOUT: &str = "\
Example: joblock declare backup --schedule '30 2 * * MON-FRI' --grace 10m

joblock starts nothing. If nothing else does, the job gets the alert \"missed\".";

#[derive(Args)]
pub struct Declare {
    /// The job's name
    pub name: String,
    #[command(flatten)]
    pub flags: Flags<OfADeclaration>,
}

pub struct OfADeclaration;

impl Choice for OfADeclaration {
    fn has(option: &OptionSpec) -> bool {
        option.is_for_declaring()
    }
}

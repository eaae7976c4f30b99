//! The arguments of `joblock schema`.

use clap::Args;

use super::Place;

#[derive(Args)]
pub struct Schema {
    #[command(flatten)]
    pub place: Place,
    /// Let this user run jobs; may be repeated [default: the URL's user]
    #[arg(long = "user", value_name = "USER")]
    pub users: Vec<String>,
    /// Let this user see all but the jobs' output; may be repeated
    #[arg(long = "monitor", value_name = "USER")]
    pub monitors: Vec<String>,
}

//! Writes the man pages and shell completions into the directory given.

#![allow(dead_code)]

#[path = "../src/args/mod.rs"]
mod args;

use clap::CommandFactory;
use clap_complete::Shell;

fn main() -> std::io::Result<()> {
    let directory = std::env::args_os().nth(1).ok_or(std::io::ErrorKind::InvalidInput)?;
    std::fs::create_dir_all(&directory)?;
    clap_mangen::generate_to(args::Cli::command(), &directory)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut args::Cli::command(), "joblock", &directory)?;
    }
    Ok(())
}

//! `launcher completions` and `launcher man`: files generated from the clap definitions.

use std::path::Path;

use anyhow::Context;
use clap::CommandFactory;
use ringleader_node::console;

/// The shells that `launcher completions` supports.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn print_completions(shell: Shell, mut launcher: clap::Command) -> anyhow::Result<u8> {
    let shell = match shell {
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
    };
    // clap_complete panics if a write fails, so generate into a buffer instead of stdout.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut launcher, "launcher", &mut script);
    console::print(String::from_utf8(script)?.trim_end())?;
    Ok(0)
}

/// Writes a man page for each binary and each launcher subcommand into `directory`.
pub fn write_man_pages(directory: &Path, launcher: clap::Command) -> anyhow::Result<u8> {
    std::fs::create_dir_all(directory)
        .and_then(|()| clap_mangen::generate_to(launcher, directory))
        .and_then(|()| clap_mangen::generate_to(ringleader_node::cli::Args::command(), directory))
        .with_context(|| format!("cannot write the manual to {}", directory.display()))?;
    Ok(0)
}

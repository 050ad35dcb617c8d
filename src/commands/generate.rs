//! `sandtrial generate`: what a package ships beside the executable.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{CommandFactory, ValueEnum};
use clap_complete::{Generator, Shell};

use super::Cli;

#[derive(clap::Args)]
pub struct Args {
    /// What to write
    what: Artefact,
    /// The folder to write it in, which is made if it is missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Artefact {
    /// A man page for each subcommand
    Man,
    /// Completions for bash
    Bash,
    /// Completions for fish
    Fish,
    /// Completions for zsh
    Zsh,
}

pub fn run(Args { what, folder }: Args) -> Result<u8> {
    let written = fs::create_dir_all(&folder).and_then(|()| match what {
        Artefact::Man => clap_mangen::generate_to(Cli::command(), &folder),
        Artefact::Bash => completions(Shell::Bash, &folder),
        Artefact::Fish => completions(Shell::Fish, &folder),
        Artefact::Zsh => completions(Shell::Zsh, &folder),
    });
    written.with_context(|| format!("cannot write in {}", folder.display())).map(|()| 0)
}

fn completions(shell: Shell, folder: &Path) -> std::io::Result<()> {
    // The generator panics on a failed write, so it is given memory to write to.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "sandtrial", &mut script);
    fs::write(folder.join(shell.file_name("sandtrial")), script)
}

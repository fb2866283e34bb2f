//! `numdip man`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

use super::Outcome;
use crate::Cli;
use crate::options::Global;

/// Write a man page for each command
#[derive(clap::Args)]
pub struct Args {
    /// Where to write them, such as ~/.local/share/man/man1
    folder: PathBuf,
}

impl Args {
    pub fn run(self, _: &Global) -> Outcome {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &self.folder))
            .with_context(|| format!("cannot write to {}", self.folder.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}

//! The commands, a file for each.

use std::process::ExitCode;

use crate::options::Global;

/// What to do.
#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    /// Runs the command and gives its exit code.
    pub fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        global.limit_threads()?;
        match self {}
    }
}

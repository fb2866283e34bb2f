//! `numdip completions`.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

use super::Outcome;
use crate::Cli;
use crate::options::Global;

/// Print the script that lets a shell complete commands and flags
#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self, _: &Global) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "numdip", &mut script);
        crate::pipe::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}

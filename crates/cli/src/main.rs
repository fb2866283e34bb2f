//! The `numdip` command: flags, progress, printing and exit codes.

mod commands;
mod options;
mod output;
mod progress;
mod report;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// A phone-number data engine for people who run telephone networks.
#[derive(Parser)]
#[command(name = "numdip", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: options::Global,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    match cli.command.run(&cli.global) {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            report::warning(error);
            ExitCode::from(commands::FAILED)
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

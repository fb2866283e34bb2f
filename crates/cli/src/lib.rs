//! The `numdip` command: flags, progress, printing and exit codes.
//!
//! It is a library only so that `numdip-cluster` can share its flags, and promises no stable
//! interface. Programs should use `numdip-store`.

#![doc(hidden)]

pub mod commands;
pub mod memory;
pub mod options;
pub mod output;
pub mod pipe;
pub mod progress;
pub mod report;

use std::process::ExitCode;

/// A phone-number data engine for people who run telephone networks.
#[derive(clap::Parser)]
#[command(name = "numdip", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: commands::Command,
    #[command(flatten)]
    pub global: options::Global,
}

/// Reports a command's error, if it has one.
pub fn exit_code(outcome: commands::Outcome) -> ExitCode {
    match outcome {
        Ok(code) => code,
        Err(_) if pipe::has_closed() => ExitCode::SUCCESS,
        Err(error) => {
            report::warning(error);
            ExitCode::from(commands::FAILED)
        }
    }
}

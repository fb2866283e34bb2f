//! The `numdip` command.

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let numdip::Cli { command, global } = numdip::Cli::parse();
    numdip::exit_code(command.run(global))
}

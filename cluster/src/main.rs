//! `numdip-cluster`: numdip's `scan` and `enrich`, spread over many machines.
//!
//! ```text
//! scan, enrich ── a job, cut into items ──► scheduler ◄── polls ── workers ── numdip's own functions
//!      ▲                                                              │
//!      └───────────────── what each item wrote, in order ─────────────┘
//! ```
//!
//! Apache DataFusion Ballista hands out the items, notices lost workers and carries the results. It
//! sees only bytes. An item may run twice, so nothing that it does shows until the client accepts it.

mod client;
mod enrich;
mod files;
mod job;
mod operator;
mod results;
mod scan;
mod scheduler;
mod security;
mod shelf;
mod spool;
mod worker;
mod workshop;

use std::process::ExitCode;

use clap::Parser;
use numdip::commands::Outcome;
use numdip::memory::Work;
use numdip::options::Global;

/// numdip's scan and enrich, spread over many machines
///
/// Paths and --store may be s3:// URLs, or folders that every worker sees.
#[derive(Parser)]
#[command(name = "numdip-cluster", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    tls: security::TlsOptions,
    #[command(flatten)]
    global: Global,
}

#[derive(clap::Subcommand)]
enum Command {
    Scheduler(scheduler::Args),
    Worker(worker::Args),
    Scan(Box<scan::Args>),
    Enrich(Box<enrich::Args>),
}

fn run(Cli { command, tls, global }: Cli) -> Outcome {
    let global = global.apply(match command {
        Command::Worker(_) => Work::Writing,
        Command::Scan(_) => Work::Searching,
        _ => Work::Other,
    })?;
    let security = tls.read()?;
    match command {
        Command::Scheduler(args) => args.run(&security),
        Command::Worker(args) => args.run(global, &security),
        Command::Scan(args) => args.run(&global, &security),
        Command::Enrich(args) => args.run(&global, &security),
    }
}

fn main() -> ExitCode {
    numdip::exit_code(run(Cli::parse()))
}

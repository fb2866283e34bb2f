//! The commands, a file for each.

mod calls;
mod changes;
mod completions;
mod demo;
mod drop;
mod duplicates;
pub mod enrich;
mod export;
mod follow;
mod get;
mod history;
mod info;
mod inspect;
mod load;
mod man;
mod near;
mod publish;
mod purge;
mod rate;
mod rejects;
mod rollback;
mod route;
pub mod scan;
mod serve;
mod stats;
mod sync;
mod tables;
mod verify;

use std::process::ExitCode;

use crate::memory::Work;
use crate::options::Global;

/// What a command gives: its exit code, unless it fails.
pub type Outcome = anyhow::Result<ExitCode>;

/// The exit code of a search that found nothing.
const NOT_FOUND: u8 = 1;
/// The exit code of an error.
pub const FAILED: u8 = 2;

/// Lists the commands. Each one's module has `Args` that describe it and have a `run`.
macro_rules! commands {
    ($($name:ident: $module:ident),+ $(,)?) => {
        /// What to do.
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($name(Box<$module::Args>),)+
        }

        impl Command {
            /// Runs the command and gives its exit code.
            pub fn run(self, global: Global) -> Outcome {
                global.check_store_is_local()?;
                let global = &global.apply(self.work())?;
                match self {
                    $(Self::$name(args) => args.run(global),)+
                }
            }
        }
    };
}

impl Command {
    fn work(&self) -> Work {
        match self {
            Self::Load(args) => Work::writing(&args.paths),
            Self::Enrich(args) => Work::writing(&args.paths),
            Self::Rate(args) => Work::writing(&args.paths),
            Self::Scan(_) => Work::Searching,
            _ => Work::Other,
        }
    }
}

commands! {
    Inspect: inspect,
    Load: load,
    Get: get,
    Enrich: enrich,
    Scan: scan,
    Near: near,
    Duplicates: duplicates,
    Rate: rate,
    Serve: serve,
    Demo: demo,
    Route: route,
    Stats: stats,
    Calls: calls,
    Tables: tables,
    Info: info,
    Export: export,
    Rejects: rejects,
    History: history,
    Changes: changes,
    Rollback: rollback,
    Sync: sync,
    Publish: publish,
    Follow: follow,
    Purge: purge,
    Verify: verify,
    Drop: drop,
    Completions: completions,
    Man: man,
}

//! `numdip changes`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use numdip_batch::export::{CHANGE_COLUMNS, write_change};
use serde_json::json;

use super::Outcome;
use crate::options::Global;
use crate::output::{self, OutputOptions};
use crate::report;

const POLL: Duration = Duration::from_millis(100);

/// List what was added, changed and removed after a version
#[derive(clap::Args)]
pub struct Args {
    /// The table
    table: String,
    /// The version that you already have; 0 for none
    #[arg(long, value_name = "VERSION")]
    since: u64,
    /// Go on listing changes as they are made
    #[arg(long, conflicts_with = "output")]
    follow: bool,
    #[command(flatten)]
    output: OutputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        ensure!(
            !self.follow || !self.output.format().is_binary(),
            "that --format cannot be read until it ends; use csv or jsonl"
        );
        let store = global.store();
        let (mut table, mut since, mut count) = (store.table(&self.table)?, self.since, 0_u64);
        let mut rows = self.output.open(&CHANGE_COLUMNS)?;
        loop {
            table.changes(since, |change| {
                write_change(&table, change, &mut rows).map(|()| count += 1)
            })?;
            if !self.follow {
                break;
            }
            rows.flush()?;
            since = table.version();
            while table.version() == since {
                std::thread::sleep(POLL);
                let id = table.id();
                table = store.refresh(&table)?;
                ensure!(
                    table.id() == id,
                    "table {} was dropped and made again; start again with --since 0",
                    self.table
                );
            }
        }
        output::finish(rows)?;
        report::summary(global, &json!({ "changes": count, "version": table.version() }))?;
        Ok(ExitCode::SUCCESS)
    }
}

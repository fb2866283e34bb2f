//! `numdip history`.

use std::process::ExitCode;

use numdip_records::time::rfc3339;
use serde_json::json;

use super::Outcome;
use crate::options::Global;
use crate::output::OutputOptions;

/// List the versions that a table still remembers, oldest first
#[derive(clap::Args)]
pub struct Args {
    /// The table
    table: String,
    #[command(flatten)]
    output: OutputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let table = global.store().table(&self.table)?;
        let rows = table.versions()?.into_iter().map(|version| {
            let mut row = json!(version);
            row["time"] = rfc3339(version.time).into();
            row["source"] = Vec::from_iter(version.sources()).join(",").into();
            row
        });
        self.output.write_all(
            &["version", "time", "action", "source", "added", "changed", "removed", "keys"],
            rows,
        )?;
        Ok(ExitCode::SUCCESS)
    }
}

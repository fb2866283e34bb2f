//! `numdip export`.

use std::process::ExitCode;

use numdip_batch::export::{table_columns, write_table};
use serde_json::json;

use super::Outcome;
use crate::options::Global;
use crate::output::{self, OutputOptions};
use crate::report;

/// Write every row of a table, in key order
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
        let mut rows = self.output.open(&table_columns(&table))?;
        let count = write_table(&table, &mut rows)?;
        output::finish(rows)?;
        report::summary(global, &json!({ "rows": count, "version": table.version() }))?;
        Ok(ExitCode::SUCCESS)
    }
}

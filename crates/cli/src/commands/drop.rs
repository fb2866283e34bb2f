//! `numdip drop`.

use std::process::ExitCode;

use serde_json::json;

use super::Outcome;
use crate::options::Global;
use crate::report;

/// Remove a table, with its history and rejects
#[derive(clap::Args)]
pub struct Args {
    /// The table
    table: String,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        global.store().drop_table(&self.table)?;
        report::summary(global, &json!({ "dropped": self.table }))?;
        Ok(ExitCode::SUCCESS)
    }
}

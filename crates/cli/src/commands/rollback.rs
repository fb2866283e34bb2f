//! `numdip rollback`.

use std::process::ExitCode;

use serde_json::json;

use super::Outcome;
use crate::options::Global;
use crate::report;

/// Make a new version that gives the answers of an earlier one
#[derive(clap::Args)]
pub struct Args {
    /// The table
    table: String,
    /// The version to go back to
    version: u64,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let (version, counts) = global.store().rollback(&self.table, self.version)?;
        let mut summary = json!(counts);
        summary["version"] = version.into();
        report::summary(global, &summary)?;
        Ok(ExitCode::SUCCESS)
    }
}

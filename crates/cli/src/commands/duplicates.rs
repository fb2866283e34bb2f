//! `numdip duplicates`.

use std::process::ExitCode;

use numdip_batch::places::{Metres, duplicate_columns, write_duplicates};

use super::Outcome;
use crate::options::{Global, Reach};
use crate::output::{self, OutputOptions};
use crate::report;

/// List the pairs of records that are so close that they may be one site
#[derive(clap::Args)]
pub struct Args {
    /// A table that was loaded with --place
    table: String,
    /// Such as 50m or 200ft
    #[arg(long, value_name = "DISTANCE")]
    within: Metres,
    /// Only pairs that agree in this column, whatever its letter case or a number's spelling; repeatable
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    same: Vec<String>,
    #[command(flatten)]
    output: OutputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let table = global.table(&self.table)?;
        let mut rows = self.output.open(&duplicate_columns(&table))?;
        let summary = write_duplicates(&table, self.within, &self.same, &mut rows)?;
        output::finish(rows)?;
        report::summary(global, &summary).map(|()| ExitCode::SUCCESS)
    }
}

//! `numdip near`.

use std::process::ExitCode;

use numdip_batch::places::{Metres, Point, near_columns, write_near};

use super::Outcome;
use crate::options::{Global, Reach};
use crate::output::{self, OutputOptions};
use crate::report;

/// List the records within some distance of a place, the nearest first
#[derive(clap::Args)]
pub struct Args {
    /// A table that was loaded with --place
    table: String,
    /// The place, in degrees
    #[arg(value_name = "LAT,LON", allow_hyphen_values = true)]
    centre: Point,
    /// Such as 200m, 1.5km, 500ft or 2mi
    #[arg(long, value_name = "DISTANCE")]
    within: Metres,
    /// Give only this many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    output: OutputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let table = global.table(&self.table)?;
        let mut rows = self.output.open(&near_columns(&table))?;
        let summary = write_near(
            &table,
            (self.centre, self.within),
            self.limit.unwrap_or(usize::MAX),
            &mut rows,
        )?;
        output::finish(rows)?;
        report::summary(global, &summary).map(|()| ExitCode::SUCCESS)
    }
}

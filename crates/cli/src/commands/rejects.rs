//! `numdip rejects`.

use std::process::ExitCode;

use numdip_records::Cell;
use numdip_store::Reject;

use super::Outcome;
use crate::options::Global;
use crate::output::{self, OutputOptions};

/// List the rows that each source's last delivery could not use, even if it failed
#[derive(clap::Args)]
pub struct Args {
    /// The table
    table: String,
    #[command(flatten)]
    output: OutputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let mut rows = self.output.open(&[&Reject::NAMES[..], &["source"]].concat())?;
        global.store().rejects(&self.table, |source, reject| {
            let mut cells = reject.fields().map(Cell::plain);
            cells[1].json = true;
            anyhow::Ok(
                rows.row(cells.into_iter().chain([Cell::plain(source.as_bytes())]).map(Some))?,
            )
        })?;
        output::finish(rows)?;
        Ok(ExitCode::SUCCESS)
    }
}

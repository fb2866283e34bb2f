//! `numdip tables`.

use std::process::ExitCode;

use numdip_batch::status::TableStatus;
use numdip_records::time::now_ms;
use serde_json::json;

use super::{FAILED, Outcome};
use crate::options::Global;
use crate::output::OutputOptions;
use crate::report;

const COLUMNS: [&str; 9] =
    ["table", "source", "match", "keys", "bytes", "version", "changed_at", "checked_at", "status"];

/// List the tables, with a row for each source and whether it is on time
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: OutputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let (store, mut tables, mut code) = (global.store(), Vec::new(), ExitCode::SUCCESS);
        for name in store.table_names()? {
            match store.find_table(&name) {
                Ok(table) => tables.extend(table.map(|table| TableStatus::of(&table, now_ms()))),
                Err(error) => {
                    report::warning(error);
                    code = FAILED.into();
                }
            }
        }
        if global.json {
            return report::summary(global, &json!({ "tables": tables })).map(|()| code);
        }
        let rows =
            tables.iter().flat_map(|table| table.sources.iter().map(move |source| (table, source)));
        let rows = rows.map(|(table, source)| {
            let mut row = json!(table);
            json!(source)
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(name, value)| row[name] = value.clone());
            row
        });
        self.output.write_all(&COLUMNS, rows).map(|()| code)
    }
}

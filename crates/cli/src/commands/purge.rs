//! `numdip purge`.

use std::process::ExitCode;

use numdip_load::read_key;
use numdip_store::Lookup;
use serde_json::json;

use super::Outcome;
use crate::options::{Global, NumberOptions};
use crate::report;

/// Erase keys from a table, and from its history and rejects
#[derive(clap::Args)]
pub struct Args {
    /// The table
    table: String,
    /// Numbers, prefixes, FIRST..LAST or ids, as the table is keyed
    #[arg(value_name = "KEY", required = true)]
    keys: Vec<String>,
    #[command(flatten)]
    numbers: NumberOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let lookup =
            Lookup::new(vec![global.store().table(&self.table)?])?.reading(&self.numbers.options());
        let keys = self
            .keys
            .iter()
            .map(|key| read_key(lookup.tables()[0].matching(), lookup.reader(), key));
        let keys = keys.collect::<Result<_, _>>().map_err(anyhow::Error::msg)?;
        let (version, removed) = global.store().purge(&self.table, keys)?;
        report::summary(global, &json!({ "removed": removed, "version": version }))?;
        Ok(ExitCode::SUCCESS)
    }
}

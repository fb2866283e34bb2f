//! `numdip sync`.

use std::process::ExitCode;

use super::Outcome;
use crate::options::Global;
use crate::report;

/// Keep a table in PostgreSQL in step, by sending only the changes
#[derive(clap::Args)]
pub struct Args {
    /// The table
    table: String,
    /// Such as postgres://user@host/database. The password may be in PGPASSWORD
    #[arg(value_name = "POSTGRES_URL")]
    url: String,
    /// The table to keep in PostgreSQL [default: one of the same name]
    #[arg(long, value_name = "NAME")]
    into: Option<String>,
    /// Empty that table, and send every row again
    #[arg(long)]
    restart: bool,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let (store, into) = (global.store(), self.into.as_ref().unwrap_or(&self.table));
        store.table(&self.table)?;
        let mut client = numdip_postgres::connect(&self.url, std::env::var("PGPASSWORD").ok())?;
        report::summary(
            global,
            &numdip_postgres::sync(&mut client, &store, &self.table, into, self.restart)?,
        )?;
        Ok(ExitCode::SUCCESS)
    }
}

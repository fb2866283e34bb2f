//! `numdip verify`.

use std::process::ExitCode;

use numdip_store::Error;
use serde_json::json;

use super::{FAILED, Outcome};
use crate::options::Global;
use crate::report;

/// Check every byte of a table, its history and its rejects, or of all tables and calls
#[derive(clap::Args)]
pub struct Args {
    /// The table [default: all]
    table: Option<String>,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let store = global.store();
        anyhow::ensure!(store.path().is_dir(), "there is no store at {}", store.path().display());
        let calls = self
            .table
            .is_none()
            .then(|| numdip_events::Journal::read_calls(store.path())?.verify());
        let names = match self.table {
            None => store.table_names()?,
            Some(name) => match store.table(&name) {
                Err(missing @ Error::NoTable { .. }) => return Err(missing.into()),
                _ => vec![name],
            },
        };
        let verify = |name: &String| {
            let table = store.table(name)?;
            table.verify()?;
            table.verify_history()?;
            store.rejects(name, |_, _| Ok::<_, Error>(()))
        };
        let damaged =
            names.iter().filter_map(|name| verify(name).err()).map(report::warning).count()
                + calls.and_then(Result::err).map(report::warning).iter().count();
        report::summary(global, &json!({ "tables": names.len(), "damaged": damaged }))?;
        Ok(if damaged == 0 { ExitCode::SUCCESS } else { FAILED.into() })
    }
}

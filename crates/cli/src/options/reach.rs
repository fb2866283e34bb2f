//! Where a command finds the tables and the files that it is told of.

use std::path::PathBuf;

use numdip_records::{Input, Options};
use numdip_store::{Lookup, Table};

use super::Global;

/// Finds tables and files: on this machine, or wherever a cluster has them.
pub trait Reach {
    /// A table.
    fn table(&self, name: &str) -> anyhow::Result<Table>;

    /// The inputs that some paths name.
    fn find(&self, paths: &[PathBuf], options: &Options) -> anyhow::Result<Vec<Input>>;

    /// A look-up in some tables, whose names are parted by commas.
    fn lookup(&self, names: &str) -> anyhow::Result<Lookup> {
        Ok(Lookup::new(
            names.split(',').map(|name| self.table(name.trim())).collect::<Result<_, _>>()?,
        )?)
    }
}

impl Reach for Global {
    fn table(&self, name: &str) -> anyhow::Result<Table> {
        Ok(self.store().table(name)?)
    }

    fn find(&self, paths: &[PathBuf], options: &Options) -> anyhow::Result<Vec<Input>> {
        Ok(numdip_records::find(paths, options)?)
    }
}

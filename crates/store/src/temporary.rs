//! A table that belongs to no store, and is gone when it is dropped or the process ends.

use std::fs;
use std::sync::Arc;

use numdip_table::{Builder, File, Group, KeyList, Match, Rows};
use rayon::prelude::*;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::folder::{Folder, map};
use crate::manifest::{Checked, Manifest, SourceRecord};
use crate::{Result, SourceSettings, Table};

/// Builds a throw-away table, in a file that has no name.
pub struct TemporaryTable(Builder<fs::File>);

impl TemporaryTable {
    /// Starts a table of about `rows` rows.
    pub fn new(matching: Match, rows: u64) -> Result<Self> {
        Ok(Self(Builder::new(tempfile::tempfile()?, matching, rows)?))
    }

    /// Adds rows whose keys follow all that came before.
    pub fn append(&mut self, rows: Rows) -> Result<()> {
        Ok(self.0.append(rows)?)
    }

    /// Opens the table. Its [`content_id`](Table::content_id) follows from its rows alone, so the
    /// same feed gives the same one on every run.
    pub fn finish(
        self,
        name: &str,
        columns: Vec<String>,
        has_dates: bool,
        settings: SourceSettings,
    ) -> Result<Table> {
        let (file, built) = self.0.finish()?;
        let file = File::open(map(&file)?)?;
        let groups = (0..file.group_count()).into_par_iter();
        let digests = groups.map(|group| digest(file.group(group)?, &columns));
        let id = digests.try_reduce(|| 0, |a, b| Ok(a.wrapping_add(b)))?;
        let (matching, keys, ids) = (file.matching(), built.keys, (0..columns.len()).collect());
        let source =
            SourceRecord { name: name.into(), settings, columns: ids, keys, files: vec![] };
        let manifest = Manifest {
            id: id.wrapping_add(matching as u64),
            matching,
            effective: has_dates,
            keys,
            columns,
            sources: vec![source],
            ..Manifest::default()
        };
        let folder = Folder { path: Default::default(), disk: numdip_durable::real() };
        Ok(Table::assemble(name, folder, manifest, Checked::default(), vec![vec![Arc::new(file)]]))
    }
}

/// A sum over a group's cells, so that where groups happen to be cut does not matter.
fn digest(group: &Group, names: &[String]) -> numdip_table::Result<u64> {
    let (mut keys, mut scratch, mut sum) = (KeyList::default(), Vec::new(), 0u64);
    group.list_keys(&mut keys);
    let mut seeds = Vec::with_capacity(group.row_count());
    for (index, key) in keys.iter().enumerate() {
        let mut seed = xxh3_64_with_seed(key.tail, key.head);
        for row in group.entry(index).rows() {
            seed = xxh3_64_with_seed(&row.effective().to_le_bytes(), seed);
            sum = sum.wrapping_add(seed);
            seeds.push(seed);
        }
    }
    for column in group.columns() {
        let (id, column) = column?;
        let name = xxh3_64(names[id].as_bytes());
        for (row, seed) in (0..).zip(&seeds) {
            if let Some(cell) = column.cell(row, &mut scratch) {
                let seed = seed ^ name ^ u64::from(cell.json);
                sum = sum.wrapping_add(xxh3_64_with_seed(cell.text, seed));
            }
        }
    }
    Ok(sum)
}

//! Finds where a key's rows belong.

use numdip_batch::places::{Placer, Scratch, position};
use numdip_store::{Key, Shards, Table};
use numdip_table::Entry;

use crate::{Error, Result};

/// Gives each key its position.
pub(super) struct Locator<'a> {
    pub(super) table: &'a Table,
    /// Absent if keys go by their hash.
    pub(super) placer: Option<Placer>,
}

impl Locator<'_> {
    /// The position of each of the rows that answer for a key.
    pub(super) fn positions(
        &self,
        key: Key<'_>,
        source: usize,
        entry: Entry<'_>,
        scratch: &mut Scratch,
        mut visit: impl FnMut(u64),
    ) -> Result<()> {
        for row in entry.rows() {
            visit(match &self.placer {
                Some(placer) => position(key, placer.of(source, row, scratch)?),
                None => Shards::position(key),
            });
        }
        Ok(())
    }

    pub(super) fn shard(
        &self,
        shards: &Shards,
        key: Key<'_>,
        source: usize,
        entry: Entry<'_>,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        let (mut first, mut last) = (usize::MAX, 0);
        self.positions(key, source, entry, scratch, |it| {
            (first, last) = (first.min(shards.at(it)), last.max(shards.at(it)))
        })?;
        if first == last {
            return Ok(first);
        }
        let table = self.table.name();
        Err(Error::Refused(format!(
            "table {table} has a key whose rows are in different places; shard it by key"
        )))
    }
}

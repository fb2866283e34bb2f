//! Writes the files of a table's shards: whole, or as deltas.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use numdip_batch::places::Scratch;
use numdip_store::{KeyBuf, Piece, Shards, Span, Table, map_in_order};
use numdip_table::{Builder, Rows};

use super::{Locator, Made};
use crate::Result;

/// Each file that is being built holds some megabytes, so only this many are built in one pass.
const FILES_A_PASS: std::ops::RangeInclusive<u64> = 64..=512;
/// More than the fewest files are written at once if together they hold no more rows than this.
const ROWS_A_PASS: u64 = 1 << 21;

/// Rows, by shard and source.
type Sorted = BTreeMap<(usize, usize), Rows>;

pub(super) struct Maker<'a> {
    pub(super) table: &'a Table,
    pub(super) folder: &'a Path,
    pub(super) made: Made,
}

/// The files of one pass, by shard and source.
struct Builders<'a> {
    maker: &'a Maker<'a>,
    expected_rows: u64,
    files: BTreeMap<(usize, usize), Builder<File>>,
}

impl Builders<'_> {
    fn append(&mut self, sorted: Sorted) -> Result<()> {
        let Maker { table, folder, .. } = self.maker;
        for (home, rows) in sorted {
            let start = || {
                Builder::new(tempfile::tempfile_in(folder)?, table.matching(), self.expected_rows)
            };
            let mut builder = self.files.remove(&home).map_or_else(start, Ok)?;
            builder.append(rows)?;
            self.files.insert(home, builder);
        }
        Ok(())
    }
}

impl Maker<'_> {
    /// Has `fill` write a few shards at a time.
    fn in_passes(
        &mut self,
        shards: &Shards,
        keys: u64,
        fill: impl Fn(&std::ops::Range<usize>, &mut Builders) -> Result<()>,
    ) -> Result<Vec<Piece>> {
        let expected_rows = keys / shards.count() as u64;
        let files =
            (ROWS_A_PASS / expected_rows.max(1)).clamp(*FILES_A_PASS.start(), *FILES_A_PASS.end());
        let (step, mut pieces) =
            ((files as usize / self.table.sources().len().max(1)).max(1), Vec::new());
        for first in (0..shards.count()).step_by(step) {
            let mut builders = Builders { maker: self, expected_rows, files: BTreeMap::new() };
            fill(&(first..first + step), &mut builders)?;
            for ((shard, source), builder) in builders.files {
                let (file, built) = builder.finish()?;
                self.made.insert(built.checksum, numdip_store::map_unnamed(file)?);
                pieces.push(Piece { source, shard, built });
            }
        }
        Ok(pieces)
    }

    pub(super) fn base(&mut self, locator: &Locator, shards: &Shards) -> Result<Vec<Piece>> {
        let table = self.table;
        self.in_passes(shards, table.key_count(), |pass, builders| {
            let split = |span: &Span| {
                let (mut walk, mut sorted, mut scratch) =
                    (table.walk(span)?, Sorted::new(), Scratch::default());
                while let Some((key, source, entry)) = walk.get() {
                    let shard = locator.shard(shards, key, source, entry, &mut scratch)?;
                    for (source, entry) in walk.entries().filter(|_| pass.contains(&shard)) {
                        sorted.entry((shard, source)).or_default().copy(key, Some(entry))?;
                    }
                    walk.advance()?;
                }
                Ok(sorted)
            };
            map_in_order(&table.spans(), split, |sorted| builders.append(sorted))
        })
    }

    pub(super) fn delta(
        &mut self,
        locator: &Locator,
        shards: &Shards,
        since: u64,
    ) -> Result<Vec<Piece>> {
        const KEYS_AT_ONCE: usize = 1 << 16;
        let (table, history) = (self.table, self.table.history(since)?);
        let has_changed = Vec::from_iter(table.sources().iter().map(|source| {
            history.iter().any(|version| version.sources().any(|name| name == source.name()))
        }));
        let old_homes = old_homes(locator, shards, since)?;
        let changed = history.iter().map(|it| it.counts.added + it.counts.changed).sum();
        self.in_passes(shards, changed, |pass, builders| {
            let (mut sorted, mut scratch, mut count) = (Sorted::new(), Scratch::default(), 0);
            table.touched_since(since, |key| {
                let entries = table
                    .sources()
                    .iter()
                    .map(|it| it.find(key))
                    .collect::<numdip_table::Result<Vec<_>>>()?;
                let answer = entries
                    .iter()
                    .enumerate()
                    .find_map(|(source, entry)| Some((source, (*entry)?)));
                let home = answer
                    .map(|(source, entry)| locator.shard(shards, key, source, entry, &mut scratch))
                    .transpose()?;
                let mut homes = old_homes.get(&key.into()).cloned().unwrap_or_default();
                homes.extend(home.or(shards.of(key)));
                for shard in homes.into_iter().filter(|shard| pass.contains(shard)) {
                    for (source, entry) in entries
                        .iter()
                        .enumerate()
                        .filter(|(source, it)| it.is_some() || has_changed[*source])
                    {
                        sorted
                            .entry((shard, source))
                            .or_default()
                            .copy(key, entry.filter(|_| home == Some(shard)))?;
                    }
                }
                count += 1;
                if count % KEYS_AT_ONCE == 0 {
                    builders.append(std::mem::take(&mut sorted))
                } else {
                    Ok(())
                }
            })?;
            builders.append(sorted)
        })
    }
}

/// The shards that each key whose answer has changed may have been in at version `since`, if that
/// goes by place. The history does not say whose a row was, so it is read as each source's.
fn old_homes(
    locator: &Locator,
    shards: &Shards,
    since: u64,
) -> Result<BTreeMap<KeyBuf, BTreeSet<usize>>> {
    let (mut homes, mut scratch) = (BTreeMap::<KeyBuf, BTreeSet<_>>::new(), Scratch::default());
    if locator.placer.is_some() {
        locator.table.changes(since, |change| {
            let is_first = !homes.contains_key(&change.key.into());
            let homes = homes.entry(change.key.into()).or_default();
            let Some(before) = change.before.filter(|_| is_first) else { return Ok(()) };
            (0..locator.table.sources().len()).try_for_each(|source| {
                locator.positions(change.key, source, before, &mut scratch, |it| {
                    homes.extend([shards.at(it)])
                })
            })
        })?;
    }
    Ok(homes)
}

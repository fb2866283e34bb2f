//! Splits a table into shards, and keeps them current with deltas of their own.
//!
//! A key's rows, from every source, are all in one shard. A later version adds a layer: in each
//! shard, the keys that changed, and a deletion for each that moved away. Layers merge in tiers, as a
//! table's deltas do, by being made again from the history. When they add up, the table is cut anew.

mod bounds;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::path::Path;

use bytes::Bytes;
use numdip_batch::places::{Placer, Scratch, position};
use numdip_store::{
    Key, KeyBuf, Listing, Piece, ShardBy, Shards, Span, Table, layers_to_merge, map_in_order,
};
use numdip_table::{Builder, Entry, Rows};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The most shards that a table may have.
pub const MAX_SHARDS: usize = 1024;
/// Each file that is being built holds some megabytes, so only this many are built in one pass.
const FILES_A_PASS: usize = 64;

/// How to split a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sharding {
    /// What decides a key's shard.
    pub by: ShardBy,
    /// How many shards there are.
    pub count: usize,
}

/// The bytes of the files that were just made, by their checksums.
pub(crate) type Made = HashMap<u64, Bytes>;

/// A version of a table, in shards.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cut {
    shards: Shards,
    version: u64,
    /// The sources, and where each has its places. Other ones call for a new cut.
    sources: Vec<String>,
    /// Newest first.
    layers: Vec<Layer>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Layer {
    /// The version that the layers below it make.
    since: u64,
    keys: u64,
    pieces: Vec<Piece>,
}

/// Gives each key its position.
struct Locator<'a> {
    table: &'a Table,
    /// Absent if keys go by their hash.
    placer: Option<Placer>,
}

impl Locator<'_> {
    /// The position of each of the rows that answer for a key.
    fn positions(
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

    fn shard(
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

impl Cut {
    pub(crate) fn sharding(&self) -> Sharding {
        Sharding { by: self.shards.by, count: self.shards.count() }
    }

    pub(crate) fn listing(&self, table: &Table) -> Listing {
        table
            .listing()
            .in_shards(self.shards.clone(), self.layers.iter().flat_map(|it| it.pieces.clone()))
    }

    /// Goes on from the `last` cut if it can, and else keeps the `old` bounds if they are still fair.
    /// Files are made in `folder`, and have no names.
    pub(crate) fn new(
        table: &Table,
        sharding: Sharding,
        last: Option<&Self>,
        old: Option<&Shards>,
        folder: &Path,
    ) -> Result<(Self, Made)> {
        if table.matching().is_interval() {
            let (name, kind) = (table.name(), table.matching().name());
            return Err(Error::Refused(format!(
                "table {name} matches by {kind}; only exact and text tables have shards"
            )));
        }
        let placer = (sharding.by == ShardBy::Place).then(|| Placer::new(table)).transpose()?;
        let (locator, mut maker) =
            (Locator { table, placer }, Maker { table, folder, made: Made::new() });
        let sources = Vec::from_iter(
            table
                .sources()
                .iter()
                .map(|it| format!("{} {}", it.name(), it.settings().feed["place"])),
        );
        let last = last.filter(|last| last.sharding() == sharding && last.sources == sources);
        if let Some(cut) = last.map(|last| last.extend(&locator, &mut maker)).transpose()?.flatten()
        {
            return Ok((cut, maker.made));
        }
        let shards = bounds::choose(&locator, sharding, old)?;
        let layers = vec![Layer {
            since: 0,
            keys: table.key_count(),
            pieces: maker.base(&locator, &shards)?,
        }];
        Ok((Self { shards, version: table.version(), sources, layers }, maker.made))
    }

    /// This cut with a layer for what has changed, unless it is time for a new one.
    fn extend(&self, locator: &Locator, maker: &mut Maker) -> Result<Option<Self>> {
        let (table, mut layers) = (locator.table, self.layers.clone());
        if table.version() == self.version {
            return Ok(Some(self.clone()));
        }
        let count_since = |since| {
            let mut keys = 0;
            table
                .touched_since(since, |_| {
                    keys += 1;
                    Result::Ok(())
                })
                .map(|()| keys)
        };
        let newest = count_since(self.version)?;
        layers.insert(0, Layer { since: self.version, keys: newest, pieces: Vec::new() });
        let merged = layers_to_merge(&Vec::from_iter(layers.iter().map(|layer| layer.keys))).max(1);
        let since = layers[merged - 1].since;
        if merged == layers.len() || since < table.oldest_version() {
            return Ok(None);
        }
        let layer = Layer {
            since,
            keys: if merged == 1 { newest } else { count_since(since)? },
            pieces: maker.delta(locator, &self.shards, since)?,
        };
        layers.splice(..merged, [layer]);
        Ok(Some(Self { version: table.version(), layers, ..self.clone() }))
    }
}

/// Rows, by shard and source.
type Sorted = BTreeMap<(usize, usize), Rows>;

struct Maker<'a> {
    table: &'a Table,
    folder: &'a Path,
    made: Made,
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
        let (step, mut pieces) =
            ((FILES_A_PASS / self.table.sources().len().max(1)).max(1), Vec::new());
        for first in (0..shards.count()).step_by(step) {
            let mut builders = Builders {
                maker: self,
                expected_rows: keys / shards.count() as u64,
                files: BTreeMap::new(),
            };
            fill(&(first..first + step), &mut builders)?;
            for ((shard, source), builder) in builders.files {
                let (file, built) = builder.finish()?;
                self.made.insert(built.checksum, numdip_store::map_unnamed(file)?);
                pieces.push(Piece { source, shard, built });
            }
        }
        Ok(pieces)
    }

    fn base(&mut self, locator: &Locator, shards: &Shards) -> Result<Vec<Piece>> {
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

    fn delta(&mut self, locator: &Locator, shards: &Shards, since: u64) -> Result<Vec<Piece>> {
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

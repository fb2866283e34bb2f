//! Splits a table into shards, and keeps them current with deltas of their own.
//!
//! A key's rows, from every source, are all in one shard. A later version adds a layer: in each
//! shard, the keys that changed, and a deletion for each that moved away. Layers merge in tiers, as a
//! table's deltas do, by being made again from the history. When they add up, the table is cut anew.

mod bounds;
mod locator;
mod maker;

use std::collections::HashMap;
use std::path::Path;

use bytes::Bytes;
use numdip_batch::places::Placer;
use numdip_store::{Listing, Piece, ShardBy, Shards, Table, layers_to_merge};
use serde::{Deserialize, Serialize};

use self::locator::Locator;
use self::maker::Maker;
use crate::{Error, Result};

/// The most shards that a table may have.
pub const MAX_SHARDS: usize = 1024;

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

//! How a table is split into shards, each of which is a base and deltas of its own.
//!
//! Every key has a position, a 64-bit number, and a shard is a stretch of positions. So shards can
//! be given equal numbers of rows however the positions cluster.

use numdip_table::Key;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Numbers cluster in blocks of this many lines, and a block is stored best in one piece.
const BLOCK_LINES: u64 = 10_000;
const LINE_BITS: u32 = 15;
/// A file's index hashes ids with no seed. By the same hash, a shard's ids would all crowd one end of it.
const ID_SEED: u64 = 1;

/// What decides a key's shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ShardBy {
    /// A hash of the number's block, or of the id.
    Key,
    /// Where its record is on the Earth. A key alone then says nothing of its shard.
    Place,
}

/// A table's shards, and which of them are at hand.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shards {
    /// What decides a key's position.
    pub by: ShardBy,
    /// The first position of each shard but the first.
    pub starts: Vec<u64>,
    /// The shards whose files are here, in order.
    pub held: Vec<usize>,
}

impl Shards {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.starts.len() + 1
    }

    /// Whether some are not at hand.
    pub fn is_partial(&self) -> bool {
        self.held.len() < self.count()
    }

    /// Whether a shard is at hand.
    pub fn holds(&self, shard: usize) -> bool {
        self.held.binary_search(&shard).is_ok()
    }

    /// The shard that has a position.
    #[inline]
    pub fn at(&self, position: u64) -> usize {
        self.starts.partition_point(|&start| start <= position)
    }

    /// The shard that a key is in, if the key alone tells.
    #[inline]
    pub fn of(&self, key: Key<'_>) -> Option<usize> {
        (self.by == ShardBy::Key).then(|| self.at(Self::position(key)))
    }

    /// A key's position by its hash.
    #[inline]
    pub fn position(key: Key<'_>) -> u64 {
        match key.tail {
            [] => {
                xxh3_64(&(key.head / BLOCK_LINES).to_le_bytes()) << LINE_BITS
                    | (key.head % BLOCK_LINES)
            }
            id => xxh3_64_with_seed(id, ID_SEED),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ids_of_one_shard_are_spread_over_its_index() {
        let ids = (0..4000).map(|it| format!("site-{it}").into_bytes());
        let first_shard = ids.filter(|id| Shards::position(Key::text(id)) >> 60 == 0);
        assert_eq!(first_shard.fold(0_u16, |used, id| used | 1 << (xxh3_64(&id) >> 60)), u16::MAX);
    }
}

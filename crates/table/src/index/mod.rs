//! One group's keys, stored so that the stored form is the index. Finding a key gives its place
//! in the group's key order.

mod blocks;
mod hashed;
mod sorted;

use std::sync::Arc;

pub use blocks::{Block, Blocks};
use hashed::Hashed;
pub use sorted::Sorted;

use crate::bytes::Decoder;
use crate::column::{Codebook, CodebookDraft};
use crate::draft::Draft;
use crate::{Error, Key, KeyBuf, KeyList, Match, Packed, Result};

const BLOCKS: u8 = 0;
const SORTED: u8 = 1;
const INTERVALS: u8 = 2;
const HASHED: u8 = 3;

pub enum Index {
    /// Numbers that cluster.
    Blocks(Blocks),
    /// Numbers that are spread thinly.
    Sorted(Sorted),
    /// Prefixes or ranges.
    Intervals(Intervals),
    /// Text ids.
    Hashed(Hashed),
}

/// Intervals in order of their first point.
pub struct Intervals {
    pub firsts: Sorted,
    /// Each interval's last point, less its first.
    pub widths: Packed,
    /// How many keys back the nearest interval is that reaches this one, or zero.
    pub parents: Packed,
}

impl Intervals {
    pub fn key(&self, index: usize, matching: Match) -> KeyBuf {
        let first = self.firsts.get(index);
        match matching {
            Match::Range => KeyBuf::range(first, first.wrapping_add(self.widths.get(index))),
            _ => Key::number(first).into(),
        }
    }

    fn find(&self, key: Key<'_>, matching: Match) -> Option<usize> {
        let (first, last) = key.interval(matching);
        let same_start = self.firsts.count_below(first)..self.firsts.count_below(first + 1);
        same_start.into_iter().find(|&index| self.widths.get(index) == last - first)
    }
}

impl Index {
    pub fn write(out: &mut Vec<u8>, draft: &Draft, matching: Match, codebook: &CodebookDraft) {
        let keys = &draft.keys;
        match matching {
            Match::Exact if Blocks::suit(&keys.heads) => {
                out.push(BLOCKS);
                Blocks::write(out, &keys.heads);
            }
            Match::Exact => {
                out.push(SORTED);
                Sorted::write(out, &keys.heads);
            }
            Match::Prefix | Match::Range => {
                out.push(INTERVALS);
                Sorted::write(out, &keys.heads);
                Packed::write(out, keys.iter().map(|key| key.interval(matching).1 - key.head));
                Packed::write(out, draft.parents.iter().copied());
            }
            Match::Text => {
                out.push(HASHED);
                Hashed::write(out, &keys.tails, codebook);
            }
        }
    }

    pub fn read(
        from: &mut Decoder,
        codebook: impl FnOnce() -> Result<Arc<Codebook>>,
    ) -> Result<Self> {
        Ok(match from.take(1, 0)?[0] {
            BLOCKS => Self::Blocks(Blocks::read(from)?),
            SORTED => Self::Sorted(Sorted::read(from)?),
            INTERVALS => Self::Intervals(Intervals {
                firsts: Sorted::read(from)?,
                widths: Packed::read(from)?,
                parents: Packed::read(from)?,
            }),
            HASHED => Self::Hashed(Hashed::read(from, codebook()?)?),
            _ => return Err(Error::Damaged),
        })
    }

    pub fn find(&self, key: Key<'_>, matching: Match) -> Option<usize> {
        let (found, index) = match self {
            Self::Blocks(blocks) => match blocks.rank(key.head) {
                (true, rank) => blocks.block(rank, key.head).find(),
                (false, _) => return None,
            },
            Self::Sorted(sorted) => sorted.find_in(sorted.bucket(key.head), key.head),
            Self::Intervals(intervals) => return intervals.find(key, matching),
            Self::Hashed(hashed) => return hashed.find(key.tail),
        };
        found.then_some(index)
    }

    /// Appends all `len` keys to `keys`.
    pub fn list(&self, len: usize, matching: Match, keys: &mut KeyList) {
        match self {
            Self::Blocks(blocks) => blocks.list(&mut keys.heads),
            Self::Sorted(sorted) => keys.heads.extend((0..len).map(|index| sorted.get(index))),
            Self::Intervals(intervals) => {
                (0..len).for_each(|index| keys.push(intervals.key(index, matching).key()));
            }
            Self::Hashed(hashed) => hashed.list(len, keys),
        }
    }
}

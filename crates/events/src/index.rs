//! Finds recent calls by their ids, in eight bytes each.
//!
//! An entry is 32 bits of the hash and the low 32 of the location. More of the hash picks one of
//! many tables, so that growing one stalls nobody for long.

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Call, Location};

const SHARDS: usize = 1024;

pub(crate) struct Index {
    shards: Vec<HashTable<[u32; 2]>>,
    /// Outsiders choose the ids, so they must not know their hashes.
    pub(crate) seed: u64,
    /// Some call is indexed under its account.
    pub(crate) has_scoped: bool,
    swept: usize,
}

/// Marks the hash of a call that is indexed under its account. The bit below it keeps any from being 0.
const SCOPED: u64 = 1 << 63;

/// The hash of an id, or of an account's id.
#[inline]
pub(crate) fn hash(seed: u64, account: Option<&str>, id: &str) -> u64 {
    let scope = account.map_or(seed, |account| xxh3_64_with_seed(account.as_bytes(), seed));
    xxh3_64_with_seed(id.as_bytes(), scope) >> 2
        | SCOPED >> 1
        | if account.is_some() { SCOPED } else { 0 }
}

#[inline]
pub(crate) fn hash_of(seed: u64, call: &Call) -> u64 {
    hash(seed, call.is_scoped.then_some(call.account), call.id)
}

#[inline]
fn spread(tag: u32) -> u64 {
    u64::from(tag).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32)
}

#[inline]
fn shard(hash: u64) -> usize {
    (hash >> 32) as usize % SHARDS
}

impl Index {
    pub(crate) fn new(seed: u64) -> Self {
        Self { shards: vec![HashTable::new(); SHARDS], seed, has_scoped: false, swept: 0 }
    }

    /// Where the calls with a hash may be. None is after `newest`.
    #[inline]
    pub(crate) fn find(&self, hash: u64, newest: Location) -> impl Iterator<Item = Location> {
        let entries = self.shards[shard(hash)].iter_hash(spread(hash as u32));
        entries
            .filter(move |[tag, _]| *tag == hash as u32)
            .map(move |&[_, low]| widened(low, newest))
    }

    /// Notes where a call is, in place of where it was.
    #[inline]
    pub(crate) fn put(&mut self, hash: u64, old: Option<Location>, new: Location) {
        let (table, tag) = (&mut self.shards[shard(hash)], hash as u32);
        self.has_scoped |= hash & SCOPED != 0;
        match old.and_then(|old| table.find_mut(spread(tag), |it| *it == [tag, old.0 as u32])) {
            Some(entry) => entry[1] = new.0 as u32,
            None => drop(table.insert_unique(spread(tag), [tag, new.0 as u32], |it| spread(it[0]))),
        }
    }

    pub(crate) fn remove(&mut self, hash: u64, old: Location) {
        let entry = self.shards[shard(hash)]
            .find_entry(spread(hash as u32), |it| *it == [hash as u32, old.0 as u32]);
        drop(entry.map(|entry| entry.remove()));
    }

    /// Makes room for so many more calls.
    pub(crate) fn reserve(&mut self, calls: usize) {
        self.shards.iter_mut().for_each(|table| table.reserve(calls / SHARDS, |it| spread(it[0])));
    }

    /// Forgets, in the next of the tables, the calls before `oldest`.
    pub(crate) fn sweep(&mut self, oldest: Location, newest: Location) {
        self.swept = (self.swept + 1) % SHARDS;
        let table = &mut self.shards[self.swept];
        table.retain(|&mut [_, low]| widened(low, newest) >= oldest);
        table.shrink_to(table.len() * 2, |it| spread(it[0]));
    }
}

#[inline]
fn widened(low: u32, newest: Location) -> Location {
    Location(newest.0.saturating_sub((newest.0 as u32).wrapping_sub(low).into()))
}

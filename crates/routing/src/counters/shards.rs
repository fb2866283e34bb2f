//! A map whose clone is cheap: it is in many parts, and a part is copied only when it next changes.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Keys are already keyed hashes.
#[derive(Default)]
pub(super) struct AsItIs(u64);

impl Hasher for AsItIs {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("keys are integers")
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }
}

pub(super) type Shard<T> = HashMap<u64, Box<T>, BuildHasherDefault<AsItIs>>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Shards<T>(Vec<Arc<Shard<T>>>);

impl<T: Clone> Shards<T> {
    /// `count` is a power of two.
    pub(super) fn new(count: usize) -> Self {
        Self(std::iter::repeat_with(Arc::default).take(count).collect())
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|shard| shard.len()).sum()
    }

    /// A table goes by a key's lowest and highest bits, so the shard goes by others.
    #[inline]
    fn place(&self, key: u64) -> usize {
        (key >> 32) as usize & (self.0.len() - 1)
    }

    #[inline]
    pub(super) fn prefetch(&self, key: u64) {
        numdip_store::prefetch_value(&*self.0[self.place(key)]);
    }

    #[inline]
    pub(super) fn get(&self, key: u64) -> Option<&T> {
        self.0[self.place(key)].get(&key).map(|value| &**value)
    }

    #[inline]
    pub(super) fn shard_mut(&mut self, key: u64) -> &mut Shard<T> {
        let place = self.place(key);
        Arc::make_mut(&mut self.0[place])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.0.iter().flat_map(|shard| shard.iter().map(|(&key, value)| (key, &**value)))
    }
}

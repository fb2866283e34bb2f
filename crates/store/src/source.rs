//! One source's share of a table: a base file, and the deltas over it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use numdip_table::{Entry, File, Key, Result};

use crate::lookup::Sieve;
use crate::manifest::SourceRecord;
use crate::{Delivered, Shards, SourceSettings};

/// One source of a [`Table`](crate::Table).
pub struct Source {
    pub(crate) record: SourceRecord,
    pub(crate) delivered: Delivered,
    /// As in its record.
    pub(crate) files: Vec<Arc<File>>,
    pub(crate) stacks: Vec<Stack>,
    pub(crate) shards: Option<Shards>,
}

/// One base and its deltas: a shard's, or all of a source that has no shards. A key has rows in at
/// most one stack, and a deletion hides only what is below it in its own.
pub(crate) struct Stack {
    pub(crate) shard: Option<usize>,
    pub(crate) files: Range<usize>,
    pub(crate) sieve: OnceLock<Sieve>,
}

impl Source {
    pub(crate) fn new(
        record: SourceRecord,
        delivered: Delivered,
        files: Vec<Arc<File>>,
        shards: Option<Shards>,
    ) -> Self {
        let mut stacks = Vec::<Stack>::new();
        for place in 0..files.len() {
            let shard = record.files.get(place).and_then(|file| file.shard);
            match stacks.last_mut().filter(|stack| stack.shard == shard) {
                Some(stack) => stack.files.end += 1,
                None => {
                    stacks.push(Stack { shard, files: place..place + 1, sieve: OnceLock::new() })
                }
            }
        }
        Self { record, delivered, files, stacks, shards }
    }
    /// The name given to `--source`.
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// What the table remembers about the source.
    pub fn settings(&self) -> &SourceSettings {
        &self.record.settings
    }

    /// The numbers of the source's columns, in its feed's order.
    pub fn column_ids(&self) -> &[usize] {
        &self.record.columns
    }

    /// How many keys the source has.
    pub fn key_count(&self) -> u64 {
        self.record.keys
    }

    /// The size of the source's base and deltas.
    pub fn bytes(&self) -> u64 {
        self.record.files.iter().map(|file| file.built.bytes).sum()
    }

    /// When the source last delivered.
    pub fn delivered(&self) -> Delivered {
        self.delivered
    }

    /// When a row that last changed at `changed_at` was last known to be right.
    pub fn checked_at(&self, changed_at: i64) -> i64 {
        self.delivered.complete_at.map_or(changed_at, |complete_at| complete_at.max(changed_at))
    }

    /// Whether more than the source's `--every` has passed since it last delivered.
    pub fn is_overdue(&self, now: i64) -> bool {
        let every = self.settings().every_ms;
        every.is_some_and(|every| self.delivered.last_at.is_none_or(|last| now - last > every))
    }

    /// The source's files, newest first.
    pub fn files(&self) -> impl ExactSizeIterator<Item = &File> + Clone {
        self.files.iter().map(|file| &**file)
    }

    /// The stack of one shard, if that is at hand; or else all of them.
    #[inline]
    pub(crate) fn stacks_of(&self, shard: Option<usize>) -> &[Stack] {
        if shard.is_none() {
            return &self.stacks;
        }
        let found = self.stacks.binary_search_by_key(&shard, |stack| stack.shard);
        found.map_or(&[], |place| &self.stacks[place..=place])
    }

    /// The source's rows for exactly this key.
    pub fn find(&self, key: Key<'_>) -> Result<Option<Entry<'_>>> {
        let shard = self.shards.as_ref().and_then(|shards| shards.of(key));
        for stack in self.stacks_of(shard) {
            let mut files = self.files[stack.files.clone()].iter();
            let newest = files.find_map(|file| file.find(key).transpose()).transpose()?;
            if newest.is_some_and(|entry| !entry.is_deleted()) {
                return Ok(newest);
            }
        }
        Ok(None)
    }
}

/// A key's rows in the first of some sources that has it.
#[inline]
pub(crate) fn first_holder<'a>(sources: &'a [Source], key: Key<'_>) -> Result<Option<Entry<'a>>> {
    sources.iter().find_map(|source| source.find(key).transpose()).transpose()
}

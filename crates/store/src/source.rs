//! One source's share of a table: a base file, and the deltas over it.

use std::sync::{Arc, OnceLock};

use numdip_table::{Entry, File, Key, Result};

use crate::lookup::Sieve;
use crate::manifest::SourceRecord;
use crate::{Delivered, SourceSettings};

/// One source of a [`Table`](crate::Table).
pub struct Source {
    pub(crate) record: SourceRecord,
    pub(crate) delivered: Delivered,
    /// Newest first.
    pub(crate) files: Vec<Arc<File>>,
    pub(crate) sieve: OnceLock<Sieve>,
}

impl Source {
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

    /// The source's rows for exactly this key.
    pub fn find(&self, key: Key<'_>) -> Result<Option<Entry<'_>>> {
        for file in self.files() {
            if let Some(entry) = file.find(key)? {
                return Ok(Some(entry).filter(|entry| !entry.is_deleted()));
            }
        }
        Ok(None)
    }
}

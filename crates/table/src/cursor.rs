//! Walks a file's keys in order.

use std::ops::Range;

use crate::packed::partition_point;
use crate::{Entry, Error, File, Group, Key, KeyList, Result};

/// A place among a file's keys.
pub struct Cursor<'a> {
    file: &'a File,
    /// The groups that are still to be entered.
    groups: Range<usize>,
    group: Option<&'a Group>,
    keys: KeyList,
    index: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(file: &'a File, first: Key<'_>, end: Option<Key<'_>>) -> Result<Self> {
        let leaves_more =
            |group| end.is_none_or(|end| file.last_key(group).successor().key() < end);
        let groups = file.group_for(first)..partition_point(0..file.group_count(), leaves_more) + 1;
        let mut cursor = Self { file, groups, group: None, keys: KeyList::default(), index: 0 };
        cursor.enter_next_group()?;
        cursor.index = cursor.keys.partition_point(|key| key < first);
        Ok(cursor)
    }

    fn enter_next_group(&mut self) -> Result<()> {
        (self.group, self.index) = (None, 0);
        if let Some(group) = self.groups.next().filter(|&group| group < self.file.group_count()) {
            let group = self.file.group(group)?;
            group.list_keys(&mut self.keys);
            if self.keys.is_empty() || self.keys.len() != group.key_count() {
                return Err(Error::Damaged);
            }
            self.group = Some(group);
        }
        Ok(())
    }

    /// The key here and its entry, or nothing past the last key.
    #[inline(always)]
    pub fn get(&self) -> Option<(Key<'_>, Entry<'a>)> {
        self.group.map(|group| (self.keys.get(self.index), group.entry(self.index)))
    }

    /// Moves to the next key.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<()> {
        self.index += 1;
        if self.index < self.keys.len() { Ok(()) } else { self.enter_next_group() }
    }
}

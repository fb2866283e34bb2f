//! Walks a file's keys in order.

use crate::{Entry, Error, File, Group, Key, KeyList, Result};

/// A place among a file's keys.
pub struct Cursor<'a> {
    file: &'a File,
    next_group: usize,
    group: Option<&'a Group>,
    keys: KeyList,
    index: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(file: &'a File, first: Key<'_>) -> Result<Self> {
        let next_group = file.group_for(first);
        let mut cursor = Self { file, next_group, group: None, keys: KeyList::default(), index: 0 };
        cursor.enter_next_group()?;
        cursor.index = cursor.keys.partition_point(|key| key < first);
        Ok(cursor)
    }

    fn enter_next_group(&mut self) -> Result<()> {
        (self.group, self.index) = (None, 0);
        if self.next_group < self.file.group_count() {
            let group = self.file.group(self.next_group)?;
            group.list_keys(&mut self.keys);
            if self.keys.is_empty() || self.keys.len() != group.key_count() {
                return Err(Error::Damaged);
            }
            self.group = Some(group);
            self.next_group += 1;
        }
        Ok(())
    }

    /// The key here and its entry, or nothing past the last key.
    #[inline]
    pub fn get(&self) -> Option<(Key<'_>, Entry<'a>)> {
        self.group.map(|group| (self.keys.get(self.index), group.entry(self.index)))
    }

    /// Moves to the next key.
    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        self.index += 1;
        if self.index < self.keys.len() { Ok(()) } else { self.enter_next_group() }
    }
}

//! Walks several files as one, in key order.

use numdip_table::{Cursor, Entry, File, Key, KeyBuf, Result};

use crate::Span;

/// A place among the keys of several files. Where files share a key, the earlier file is on top.
pub struct Merge<'a> {
    cursors: Vec<Cursor<'a>>,
    /// The cursors that have not ended, by key and then by file.
    order: Vec<usize>,
    /// How many of them are at the current key.
    tied: usize,
}

impl<'a> Merge<'a> {
    /// Starts at the first key of a span. It may go on past the span's end.
    pub fn new(files: impl IntoIterator<Item = &'a File>, span: &Span) -> Result<Self> {
        let cursors = files
            .into_iter()
            .map(|file| file.cursor(span.first.key(), span.end.as_ref().map(KeyBuf::key)));
        let cursors = cursors.collect::<Result<Vec<_>>>()?;
        let key_of = |file: &usize| cursors[*file].get().map(|(key, _)| key);
        let mut order: Vec<_> = (0..cursors.len()).filter(|file| key_of(file).is_some()).collect();
        order.sort_by_key(key_of);
        let mut merge = Self { cursors, order, tied: 0 };
        merge.count_ties();
        Ok(merge)
    }

    #[inline(always)]
    fn key_of(&self, file: usize) -> Option<Key<'_>> {
        self.cursors[file].get().map(|(key, _)| key)
    }

    /// The current key, or nothing past the last.
    #[inline(always)]
    pub fn key(&self) -> Option<Key<'_>> {
        self.key_of(*self.order.first()?)
    }

    /// The current key's entry in each file that has one, from the top, with the file's place.
    #[inline(always)]
    pub fn entries(&self) -> impl Iterator<Item = (usize, Entry<'a>)> {
        self.order[..self.tied].iter().filter_map(|&file| Some((file, self.cursors[file].get()?.1)))
    }

    /// The top entry, unless it records a deletion.
    #[inline(always)]
    pub fn live(&self) -> Option<Entry<'a>> {
        self.entries().next().map(|(_, entry)| entry).filter(|entry| !entry.is_deleted())
    }

    /// Moves to the next key.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<()> {
        for place in (0..self.tied).rev() {
            let file = self.order[place];
            self.cursors[file].advance()?;
            if self.key_of(file).is_none() {
                self.order.remove(place);
                continue;
            }
            let is_ahead = |&next: &usize| (self.key_of(next), next) < (self.key_of(file), file);
            // The same file is often next again, but among a thousand shards it may be anywhere.
            if self.order.get(place + 1).is_some_and(is_ahead) {
                let passed = 1 + self.order[place + 2..].partition_point(is_ahead);
                self.order[place..=place + passed].rotate_left(1);
            }
        }
        self.count_ties();
        Ok(())
    }

    #[inline(always)]
    fn count_ties(&mut self) {
        let rest = self.order.iter().skip(1).take_while(|&&file| self.key_of(file) == self.key());
        self.tied = self.order.len().min(1) + rest.count();
    }
}
